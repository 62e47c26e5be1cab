"""Which episodes are bad: survey a sample, measure every episode, then compare them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.selection import Episodes
from robolens.embodiments.loading import load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.findings import Finding, Findings
from robolens.formats.opening import open_dataset
from robolens.parallel import map_parts, running
from robolens.ranking.columns import require_episodes, require_rows
from robolens.ranking.joints import Joints
from robolens.ranking.judging import Judged, judge_round, with_duplicates
from robolens.ranking.measuring import joined, measure_part, workers_that_fit
from robolens.ranking.profile import Profile
from robolens.ranking.result import LABELS, RankedEpisode, Ranking
from robolens.ranking.robust import LEAST_COHORT
from robolens.ranking.survey import survey

_ROUND = 4096
_ROUND_CURVES = 1 << 17


def rank(
    dataset: Dataset | str | Path,
    embodiment: Embodiment | str | Path | None = None,
    *,
    state_key: str | None = None,
    action_key: str | None = None,
    episodes: Episodes = None,
) -> Ranking:
    """Rank episodes by how suspicious they are, each with its reasons. No video is read.

    Args:
        embodiment: A tag, a file or an embodiment; inferred if not given.
        state_key: The measured feature, for inference. Likewise `action_key`.
        episodes: Those to rank, and to compare with each other.
    """
    dataset = require_episodes(open_dataset(dataset))
    with unchanged(dataset):
        ids = dataset.select(episodes).episodes
        joints = Joints.of(
            dataset, load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key)
        )
        with np.errstate(all="ignore"), running(workers=workers_that_fit(dataset, ids, joints.columns)):
            profile = survey(dataset, ids, joints)
            findings = list(dataset.findings)
            rounds = list(_rounds(dataset, ids, profile, findings))
            require_rows(dataset, len(rounds), findings)
            judged = with_duplicates(rounds, joints)

    order = np.lexsort((judged.ids, -judged.overall))
    following = profile.following
    return Ranking(
        name=dataset.name,
        episodes=tuple(
            RankedEpisode(id, score, judged.reasons.get(id, ()), judged.trims.get(id))
            for id, score in zip(judged.ids[order].tolist(), judged.overall[order].tolist(), strict=True)
        ),
        signals={check: scores[order] for check, scores in judged.signals.items()},
        labels=LABELS,
        measures={name: values[order] for name, values in judged.measures.items()},
        findings=Findings([*findings, *judged.traits, *_stood_down(joints, len(judged.ids))]),
        lag=following.usual_lag,
        lags={
            joints.columns.places[at]: lag
            for at, lag in zip(joints.leaders, following.lag.tolist(), strict=True)
        },
    )


def _rounds(
    dataset: Dataset, ids: Sequence[int], profile: Profile, findings: list[Finding]
) -> Iterator[Judged]:
    """A few thousand neighbouring episodes at a time: enough to tell what is usual, in bounded memory."""
    size = min(_ROUND, max(256, _ROUND_CURVES // profile.joints.columns.width))
    count = -(-len(ids) // size)
    rounds = [
        dataset.parts(ids[at * len(ids) // count : (at + 1) * len(ids) // count]) for at in range(count)
    ]
    parts = [part for each in rounds for part in each]
    results = map_parts(partial(measure_part, profile=profile), parts, "Ranking episodes")
    for each in rounds:
        pieces = []
        for measured, found in islice(results, len(each)):
            pieces += measured
            findings += found
        if pieces:
            yield judge_round(dataset, profile, joined(pieces))
    next(results, None)  # lets progress reach its end


def _stood_down(joints: Joints, episodes: int) -> Iterator[Finding]:
    if not len(joints.followers):
        yield Finding(
            "no_pairs",
            "note",
            "No action is paired with a state, as happens with velocities, deltas and torques, so tracking, "
            "lag, offsets, stuck joints and copied actions were not judged.",
            remedy="If the actions are positions, name the pairs with --embodiment.",
        )
    if episodes < LEAST_COHORT:
        yield Finding(
            "few_episodes",
            "note",
            f"With fewer than {LEAST_COHORT} episodes little can be called unusual: paths were not compared, "
            "and only plain faults are found.",
        )
