"""`rank`: fit a baseline to a sample, measure every episode in one read, and compare them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Concatenation, Subset, require_poolable
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.embeddings.encoder import COLOUR, EncoderSource
from robolens.embodiments.following import following_faults
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding, fold
from robolens.formats.opening import DatasetSources, open_together
from robolens.parallel import map_parts, running, settings
from robolens.ranking.baseline import Baseline, fit_baseline
from robolens.ranking.batch import CoarseCurves, make_batches
from robolens.ranking.batch_signal import BatchSignal
from robolens.ranking.curves import CLOCK, CurveLayout, measure_blocks, require_episodes, require_rows
from robolens.ranking.pictures.looking import survey_pictures
from robolens.ranking.pictures.scoring import not_looked_at, with_pictures
from robolens.ranking.result import Ranking
from robolens.ranking.scoring import COARSE, EPISODES, Measurements, Scorer, join_measurements
from robolens.ranking.sessions.cameras import camera_changes
from robolens.ranking.sessions.change import Change, sessions_of
from robolens.ranking.signal import Signal
from robolens.ranking.user_signal import UserSignal
from robolens.registry import load_failures, registered

# A chunk is consecutive episodes that are compared with each other. Its size bounds the memory.
_CHUNK_EPISODES = 4096
_CHUNK_CURVES = 1 << 17
_WORK_BYTES_PER_FRAME = 100  # what the signals take to measure one pair of curves


def rank(
    dataset: DatasetSources,
    embodiment: EmbodimentSource = None,
    *,
    state_key: str | None = None,
    action_key: str | None = None,
    episodes: Episodes = None,
    pictures: bool = False,
    encoder: EncoderSource = None,
) -> Ranking:
    """Rank episodes by how suspicious they are, each with its reasons.

    Args:
        dataset: One, or a list of several to rank as one. Their episodes are then counted from 0, in order.
        embodiment: A tag, a file or an embodiment; inferred if not given.
        state_key: The measured feature, for inference. Likewise `action_key`.
        episodes: Those to rank, and to compare with each other.
        pictures: Also look at five pictures of each episode and camera. Without it, no video is read.
        encoder: What to compare them by: a model's name or folder, or "colour". It implies `pictures`.
            The default is DINOv2 if the extra `vision` is installed. A model is downloaded once.
    """
    dataset = require_episodes(open_together(dataset))
    with unchanged(dataset):
        ids = dataset.select(episodes).episodes
        embodiment = load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key)
        layout = CurveLayout.of(dataset, embodiment)
        if isinstance(dataset, Concatenation):
            require_poolable(dataset.sources, layout.keys)
        signals, obstacles = _runnable_signals(dataset, layout)
        with np.errstate(all="ignore"), running(workers=_workers_within_memory(dataset, ids, layout)):
            baseline = fit_baseline(dataset, ids, layout)
            scorer = Scorer(dataset, ids, baseline, signals)
            findings = [*dataset.findings, *fold(_score_chunks(dataset, ids, baseline, scorer))]
            require_rows(dataset, len(scorer.chunks), findings)
            stored = dataset if episodes is None else Subset(dataset, ids)
            findings += [*following_faults(stored, embodiment), *load_failures(), *obstacles]
            ranking = scorer.finish([*findings, *not_looked_at(dataset)])
        if not pictures and encoder is None:
            return ranking
        return with_pictures(ranking, dataset, survey_pictures(dataset, ids, encoder))


def find_sessions(
    dataset: Dataset, embodiment: Embodiment | None, *, pictures: bool = True, save: bool = True
) -> tuple[tuple[int, ...], ...]:
    """`Ranking.sessions`, with the changes that the colours of the pictures on disk show."""
    ids, changes = list(dataset.episodes), list[Change]()
    if embodiment and (embodiment.states or embodiment.actions):
        changes += rank(dataset, embodiment).changes
    if pictures and dataset.cameras:
        survey = survey_pictures(dataset, ids, COLOUR, download=False, save=save)
        changes += camera_changes(dataset, survey)[0]
    return sessions_of(ids, changes)


def _runnable_signals(dataset: Dataset, layout: CurveLayout) -> tuple[list[BatchSignal], list[Finding]]:
    """The registered signals, without the users' that cannot run; and a finding for each of those."""
    signals: list[BatchSignal] = []
    obstacles = []
    for signal in registered(Signal):
        if isinstance(signal, BatchSignal):
            signals.append(signal)
        elif obstacle := (adapted := UserSignal(signal, dataset, layout.keys)).find_obstacle():
            obstacles.append(obstacle)
        else:
            signals.append(adapted)
    return signals, obstacles


def _workers_within_memory(dataset: Dataset, ids: Sequence[int], layout: CurveLayout) -> int:
    """How many workers can measure the longest episode at once. It refuses if not even one can."""
    longest = max((dataset.episodes[id] for id in ids), key=lambda episode: episode.length)
    is_float32 = all(dataset.features[key].dtype in ("float16", "float32") for key in layout.keys)
    row_bytes = longest.length * layout.width * (4 if is_float32 else 8)
    # Measuring makes a scaled copy, and then a float32 copy of that if its type is wider.
    needed = int(row_bytes * (1 if is_float32 else 1.5)) + longest.length * _WORK_BYTES_PER_FRAME
    if needed > (budget := settings().memory):
        raise RobolensError(
            f"Episode {longest.id} of {dataset.name} has {longest.length:,} frames, and ranking it takes "
            f"more memory than the budget of {budget / 1e6:,.0f} MB. Give --memory {needed // 10**6 + 1}MB "
            "or more, or leave that episode out with --episodes."
        )
    return max(1, min(settings().workers, budget // max(row_bytes + needed, 1)))


def _score_chunks(dataset: Dataset, ids: Sequence[int], baseline: Baseline, scorer: Scorer) -> list[Finding]:
    """Measure every episode, and give them to `scorer` chunk by chunk. Returns the findings from reading."""
    size = min(_CHUNK_EPISODES, max(256, _CHUNK_CURVES // baseline.layout.width))
    count = -(-len(ids) // size)
    chunks = [dataset.parts(ids[n * len(ids) // count : (n + 1) * len(ids) // count]) for n in range(count)]
    keys = [*baseline.layout.keys, *(key for signal in scorer.signals.values() for key in signal.needs)]
    keys += [CLOCK] * bool(baseline.layout.is_timed_pair.any())
    measure = partial(measure_blocks, partial(_measure_block, baseline, scorer.signals), keys)
    results = map_parts(measure, [part for chunk in chunks for part in chunk], "Ranking episodes")
    findings: list[Finding] = []
    for chunk in chunks:
        pieces = []
        for measured, found in islice(results, len(chunk)):
            pieces += measured
            findings += found
        if pieces:
            scorer.add_chunk(join_measurements(pieces))
    next(results, None)  # lets the progress reach its end
    return findings


def _measure_block(
    baseline: Baseline, signals: Mapping[str, BatchSignal], block: Block
) -> Iterator[Measurements]:
    for ids, batch in make_batches(block, baseline, [key for each in signals.values() for key in each.needs]):
        shared: Measurements = {EPISODES: (ids, batch.lengths), COARSE: CoarseCurves.of(batch)}
        yield shared | {name: signal.measure(batch) for name, signal in signals.items()}
        del batch  # or two long episodes are in memory while the next one is scaled
