"""A pack as a whole: its keys are distinct, and its manifest counts what is there."""

from collections.abc import Iterator, Sequence

import numpy as np

from robolens.display import counted
from robolens.findings import Finding
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.reader import PackDataset
from robolens.formats.webdataset.shard import Shard, key_of


def duplicate_keys(shards: Sequence[Shard]) -> Iterator[Finding]:
    """One finding for all the samples whose key an earlier one has."""
    digests = np.concatenate([np.zeros(0, np.uint64), *(shard.digests for shard in shards)])
    order = np.argsort(digests, kind="stable")
    repeats = order[1:][digests[order[1:]] == digests[order[:-1]]]
    if not repeats.size:
        return
    starts = np.cumsum([0, *map(len, shards)])
    again, first = int(repeats.min()), int(np.argmax(digests == digests[repeats.min()]))
    here, there = (shards[int(np.searchsorted(starts, at, side="right")) - 1] for at in (again, first))
    frame = again - int(starts[here.id])
    more = f" Likewise {counted(len(repeats) - 1, 'more sample')}." * (len(repeats) > 1)
    yield Finding(
        "pack_duplicate_key",
        "error",
        f"Sample {key_of(here, frame)} of {here.path} repeats a key of {there.path.name}.{more}",
        episode=here.id,
        frames=(frame, frame),
        path=str(here.path),
        remedy="Give every sample a key of its own, and see that no shard was written twice.",
    )


def manifest_counts(pack: PackDataset, last_frames: int | None) -> Iterator[Finding]:
    """`last_frames` counts the samples that end an episode, where every sample was opened."""
    manifest, path, samples = pack.manifest, pack.root / layout.MANIFEST, pack.frames

    def wrong(name: str, claimed: int, actual: str, sure: bool = True) -> Finding:
        return Finding(
            f"pack_{name}_count" if name != "chunk" else "pack_chunk",
            "error" if sure else "warning",
            f"{path} gives {name} as {claimed:,}, but {actual}.",
            path=str(path),
            remedy="Write the pack anew, so that the manifest and the shards come from one run.",
        )

    if manifest.chunk and pack.widths and manifest.chunk != pack.widths.chunk:
        yield wrong("chunk", manifest.chunk, f"the samples' chunks have {counted(pack.widths.chunk, 'step')}")
    if not pack.findings.ok:
        return  # a lost shard or sample explains the counts
    if manifest.samples not in (None, samples):
        yield wrong("samples", manifest.samples or 0, f"the shards hold {samples:,}")
    if manifest.episodes is not None and not 1 <= manifest.episodes <= samples:
        yield wrong("episodes", manifest.episodes, f"there are {counted(samples, 'sample')}")
    elif manifest.episodes and last_frames and last_frames != manifest.episodes:
        ends = f"the padding shows {counted(last_frames, 'episode')} ending"
        yield wrong("episodes", manifest.episodes, ends, sure=False)
