"""robolens' readers of tar and npz files against `tarfile` and `numpy.load`, inside whole commands."""

import json
from pathlib import Path

import numpy as np

from benchmarks.harness import report_patched
from benchmarks.verify import generated
from tests.support.packs import describe, members, pack_samples, write_shard

COUNT = 20_000
WITH_TARFILE = """
import tarfile
from robolens.formats.webdataset import shard, tar

def list_members(file, start=0):
    file.seek(start)
    for each in tarfile.TarFile(fileobj=file):
        if each.isfile():
            yield tar.TarMember(each.name, each.offset, each.offset_data, each.size)

shard.list_members = list_members
"""
WITH_NUMPY = """
import io, numpy
from robolens.formats import npz

def load(self, data):
    self.file = numpy.load(io.BytesIO(data), allow_pickle=False)

npz.Npz.__init__ = load
npz.Npz.names = property(lambda self: self.file.files)
npz.Npz.__getitem__ = lambda self, name: self.file[name]
"""


def write_data(folder: Path) -> None:
    """A pack of `COUNT` samples, and a raw recording of as many frames."""
    (pack := folder / "pack").mkdir()
    episode = members(pack_samples(1, length=100, chunk=30, state=14, action=14, side=256))
    names = [f"shard-{number:05d}.tar" for number in range(COUNT // 1000)]
    for number, name in enumerate(names):
        write_shard(pack / name, [(f"{number}_{n}_{key}", data) for n in range(10) for key, data in episode])
    describe(pack, names, COUNT, chunk=30, episodes=COUNT // 100, image_size=256)
    for number, frames in enumerate(np.random.default_rng(0).normal(size=(COUNT // 500, 500, 14))):
        take = folder / "raw" / f"{number:04d}"
        (take / "lowdim/head").mkdir(parents=True)
        (take / "metadata.json").write_text(json.dumps({"num_frames": 500, "language": {"prompt": ["Fold"]}}))
        for frame, joints in enumerate(frames):
            np.savez(take / f"lowdim/head/{frame:010d}.npz", joints=joints)


def compare(library: str, patch: str, command: str, dataset: Path) -> None:
    work = f"{command} on {COUNT:,} frames of a {dataset.name} dataset: time with {library} over ours"
    report_patched(work, patch, command, dataset)


if __name__ == "__main__":
    data = generated("plumbing-archives", write_data)
    compare("tarfile", WITH_TARFILE, "check", data / "pack")
    compare("numpy.load", WITH_NUMPY, "stats", data / "pack")
    compare("numpy.load", WITH_NUMPY, "stats", data / "raw")
