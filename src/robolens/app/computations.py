"""What a session computes in the background. Each function runs on a worker thread."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.cache import cached_result, run_pass
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.embodiments.model import Embodiment
from robolens.findings import Findings

if TYPE_CHECKING:
    from robolens.ranking.mse import MseRanking
    from robolens.ranking.result import Ranking
    from robolens.stats.summary import Summaries
    from robolens.verdicts.review import Review

QUANTILES = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


def resolved(
    dataset: Dataset, source: Any, state_key: str | None, action_key: str | None, horizon: int | None
) -> Embodiment:
    from robolens.embodiments.loading import load_embodiment

    dataset.select()  # reads the index here, so that no view has to on the event loop
    dataset.findings  # noqa: B018 - likewise
    dataset.require_unchanged([])
    return load_embodiment(dataset, source, state_key=state_key, action_key=action_key, horizon=horizon)


def verdicts(dataset: Dataset, review: Path | None) -> "Review":
    from robolens.verdicts.review import open_review

    return open_review(dataset, review)


def kept(dataset: Dataset, review: Path | None) -> tuple[Selection, Findings]:
    from robolens.verdicts.selection import select_kept

    return select_kept(dataset, review=verdicts(dataset, review))


def summaries(dataset: Dataset, review: Path | None, everything: bool, save: bool) -> "Summaries":
    from robolens.stats.features import summarize

    selection = dataset.select() if everything else kept(dataset, review)[0]
    return cached_result(
        dataset,
        ("summaries", QUANTILES, selection.episodes, dict(selection.trims)),
        lambda: summarize(dataset, episodes=selection, quantiles=QUANTILES, everything=True),
        save=save,
    )


def relative(dataset: Dataset, embodiment: Embodiment, review: Path | None, save: bool) -> "Summaries":
    """Empty where no action is relative, which is no fault of the dataset's or the embodiment's."""
    from robolens.stats.relative import relative_transforms, summarize_relative
    from robolens.stats.summary import Summaries

    if not (dataset.has_episodes and relative_transforms(dataset, embodiment)):
        return Summaries({}, {}, Findings())
    selection = kept(dataset, review)[0]
    return cached_result(
        dataset,
        ("relative", QUANTILES, embodiment, selection.episodes, dict(selection.trims)),
        lambda: summarize_relative(
            dataset, embodiment, episodes=selection, quantiles=QUANTILES, everything=True
        ),
        save=save,
    )


def ranking(dataset: Dataset, embodiment: Embodiment, save: bool) -> "Ranking":
    from robolens.ranking.rank import rank

    settings = ("ranking", replace(embodiment, action_steps=()))  # the horizon has no say in it
    return cached_result(dataset, settings, lambda: rank(dataset, embodiment), save=save)


def mse(dataset: Dataset, embodiment: Embodiment, save: bool) -> "MseRanking":
    """As `robolens mse` ranks them where state and action have one shape, else over the paired joints."""
    from robolens.ranking.mse import rank_by_mse

    states, actions = ({group.feature for group in side} for side in (embodiment.states, embodiment.actions))
    options: dict[str, Any] = {"embodiment": embodiment}
    if len(states) == len(actions) == 1:
        state, action = dataset.features[states.pop()], dataset.features[actions.pop()]
        if state.shape == action.shape:
            options = {"state_key": state.key, "action_key": action.key}
    return cached_result(dataset, ("mse", options), lambda: rank_by_mse(dataset, **options), save=save)


def findings(dataset: Dataset, embodiment: Embodiment | None) -> Findings:
    from robolens.checks.check import check

    return run_pass(lambda: check(dataset, embodiment=embodiment))  # a check is never taken from the cache
