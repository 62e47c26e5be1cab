"""Check training packs, each alone and then together."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.formats.webdataset.checks.batches import Loader, schema_faults, too_wide, wont_mix
from robolens.formats.webdataset.checks.counts import duplicate_keys, manifest_counts
from robolens.formats.webdataset.checks.drawing import draw
from robolens.formats.webdataset.checks.normalised import normalised_findings
from robolens.formats.webdataset.checks.result import CheckedPack, PackReport
from robolens.formats.webdataset.checks.samples import Rules, open_samples
from robolens.formats.webdataset.faults import Faults, across_shards
from robolens.formats.webdataset.meta import SampleError
from robolens.formats.webdataset.reader import PackDataset, ShardPart
from robolens.formats.webdataset.tar import TarError
from robolens.parallel import map_parts

_SAMPLES_PER_JOB = 128


def check_packs(
    datasets: Sequence[Dataset],
    *,
    samples: int = 300,
    batches: int = 2,
    batch_size: int = 8,
    max_state_dim: int = 256,
    max_action_dim: int = 64,
) -> PackReport:
    """List every sample, open `samples` of each pack (0 for all), and make `batches` of them together."""
    if samples < 0 or batches < 0:
        raise RobolensError("--samples and --batches must be 0 or more.")
    loader = Loader(batch_size, max_state_dim, max_action_dim)
    packs = [each for each in datasets if isinstance(each, PackDataset)]
    if not packs or len(packs) < len(datasets):
        raise RobolensError("Only training packs can be checked as packs.")
    with unchanged(*packs):
        checked = tuple(_check_pack(pack, samples, loader if batches else None) for pack in packs)
        made, mixing = 0, list(wont_mix(packs)) if batches else []
        if batches and not mixing and all(each.findings.ok for each in checked):
            made, mixing = _make_batches(packs, loader, batches)
    return PackReport(checked, made, batch_size, Findings(mixing))


def _check_pack(pack: PackDataset, samples: int, loader: Loader | None) -> CheckedPack:
    shards, widths = pack.shards, pack.widths
    drawn = list(zip(shards, draw([len(shard) for shard in shards], samples), strict=True))
    runs = [
        (s, at[start : start + _SAMPLES_PER_JOB])
        for s, at in drawn
        for start in range(0, len(at), _SAMPLES_PER_JOB)
    ]
    rules = Rules(widths, pack.manifest.tasks, pack.manifest.size)
    jobs = [(shard.only(frames), frames) for shard, frames in runs]
    opened = list(map_parts(partial(open_samples, rules), jobs, "Opening samples"))
    faults = {shard.id: Faults(shard.id, shard.path) for shard in shards}
    for each in opened:
        faults[each.faults.shard].extend(each.faults)
    count = sum(len(frames) for _, frames in drawn)
    findings = [
        *across_shards(finding for each in faults.values() for finding in each.findings()),
        *pack.findings,
        *duplicate_keys(shards),
        *manifest_counts(pack, sum(each.last_frames for each in opened) if count == pack.frames else None),
    ]
    if widths:
        findings += normalised_findings(pack, [ShardPart(shard, widths) for shard, _ in jobs])
        findings += too_wide(pack, widths, loader) if loader else ()
    if extra := sorted({name for each in opened for name in each.extra}):
        message = (
            f"Samples of {pack.root} hold arrays that the trainer doesn't read: {', '.join(extra[:12])}."
        )
        findings.append(Finding("pack_extra_arrays", "warning", message, path=str(pack.root)))
    return CheckedPack(pack.root, len(shards), pack.frames, count, widths, Findings(findings))


def _make_batches(packs: Sequence[PackDataset], loader: Loader, wanted: int) -> tuple[int, list[Finding]]:
    """How many batches fit the schema. They draw on samples that may not have been opened yet."""
    schema = loader.schema(packs[0].manifest.chunk or 0, packs[0].manifest.size)
    made, faults = 0, []
    try:
        for batch in islice(loader.batches(packs), wanted):
            if faults := list(schema_faults(batch, schema)):
                break
            made += 1
    except (SampleError, TarError) as error:
        faults = [f"a sample {error}"]
    except ValueError:  # NumPy will not stack them
        faults = ["its samples differ in shape"]
    message = f"Batch {made + 1} is not what the trainer takes: {'; '.join(faults)}."
    remedy = "Find the sample with --samples 0."
    return made, [Finding("pack_batch", "error", message, remedy=remedy)] if faults else []
