"""Training packs, written with `tarfile` and NumPy alone."""

import io
import json
import tarfile

import numpy as np
from PIL import Image

from tests.support.datasets import paint

SIDE = 32


def jpeg(number=0, size=(SIDE, SIDE)):
    Image.fromarray(paint(number, size)).save(out := io.BytesIO(), "JPEG")
    return out.getvalue()


def npz(save=np.savez, **arrays):
    save(out := io.BytesIO(), **arrays)
    return out.getvalue()


def pack_samples(episodes=4, length=6, chunk=4, state=5, action=3, side=SIDE, seed=0):
    """Each sample as {"__key__", "cam0.jpg", "cam1.jpg", "meta.npz"}, the last still a dict of arrays."""
    random = np.random.default_rng(seed)
    return [
        {
            "__key__": f"{episode:03d}_{frame:05d}",
            "cam0.jpg": jpeg(episode * length + frame, (side, side)),
            "cam1.jpg": jpeg(7, (side, side)),
            "meta.npz": {
                "state": random.normal(size=state).astype("f4"),
                "action_chunk": random.normal(size=(chunk, action)).astype("f4"),
                "action_is_pad": frame + np.arange(chunk) >= length,
                "state_dim": state,
                "action_dim": action,
                "task_index": episode % 2,
            },
        }
        for episode in range(episodes)
        for frame in range(length)
    ]


def members(samples):
    """(name, bytes) for each member, in order."""
    return [
        (f"{sample['__key__']}.{name}", npz(**value) if isinstance(value, dict) else value)
        for sample in samples
        for name, value in sample.items()
        if name != "__key__"
    ]


def write_shard(path, listed, format=tarfile.PAX_FORMAT):
    with tarfile.open(path, "w", format=format) as archive:
        for name, data in listed:
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))


def describe(root, shards, count, /, **manifest):
    defaults = {"shards": shards, "chunk": 4, "samples": count, "episodes": 4, "image_size": SIDE}
    given = {key: value for key, value in (defaults | manifest).items() if value is not None}
    (root / "manifest.json").write_text(json.dumps(given, indent=2))
    (root / "tasks.json").write_text(json.dumps({"0": "fold the towel", "1": "stack the cups"}, indent=2))
    return root


def write_pack(root, given=None, per_shard=6, **manifest):
    """Write the samples `given`; `manifest` overrides the manifest's values, or with None removes them."""
    given = pack_samples() if given is None else given
    root.mkdir(parents=True)
    names = []
    for first in range(0, len(given), per_shard):
        names.append(f"shard-{len(names):05d}.tar")
        write_shard(root / names[-1], members(given[first : first + per_shard]))
    return describe(root, names, len(given), **manifest)
