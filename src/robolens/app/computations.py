"""What a session computes in the background. Each function runs on a thread, and imports there."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.app.head_start import wait_for_ranking
from robolens.cache import cached_result, run_pass
from robolens.datasets.check import Check
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.datasets.held_rows import hold_rows
from robolens.datasets.selection import Selection
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.registry import find, plugins
from robolens.trainers.trainer import Trainer

if TYPE_CHECKING:
    from robolens.ranking.advice import Advice
    from robolens.ranking.mse import MseRanking
    from robolens.ranking.result import Ranking
    from robolens.stats.summary import Summaries
    from robolens.verdicts.review import Review

QUANTILES = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


def resolve_embodiment(
    dataset: Dataset, source: Any, state_key: str | None, action_key: str | None, horizon: int | None
) -> Embodiment:
    from robolens.embodiments.loading import load_embodiment

    dataset.select()  # reads the index here, so that no view has to on the event loop
    dataset.findings  # noqa: B018 - likewise
    dataset.require_unchanged([])
    hold_rows(dataset)
    return load_embodiment(dataset, source, state_key=state_key, action_key=action_key, horizon=horizon)


def open_verdicts(dataset: Dataset, review: Path | None) -> "Review":
    from robolens.verdicts.review import open_review

    return open_review(dataset, review)


def select_kept_frames(dataset: Dataset, review: Path | None) -> tuple[Selection, Findings]:
    from robolens.verdicts.selection import select_kept

    return select_kept(dataset, review=open_verdicts(dataset, review))


def summarize_features(dataset: Dataset, review: Path | None, everything: bool, save: bool) -> "Summaries":
    from robolens.stats.features import summarize

    selection = dataset.select() if everything else select_kept_frames(dataset, review)[0]
    return cached_result(
        dataset,
        ("summaries", QUANTILES, selection.episodes, dict(selection.trims)),
        lambda: summarize(dataset, episodes=selection, quantiles=QUANTILES, everything=True),
        save=save,
    )


def summarize_relative_actions(
    dataset: Dataset, embodiment: Embodiment, review: Path | None, save: bool
) -> "Summaries":
    """The summaries of the relative actions. They are empty if no action is relative."""
    from robolens.stats.relative import relative_transforms, summarize_relative
    from robolens.stats.summary import Summaries

    if not (dataset.has_episodes and relative_transforms(dataset, embodiment)):
        return Summaries({}, {}, Findings())
    selection = select_kept_frames(dataset, review)[0]
    return cached_result(
        dataset,
        ("relative", QUANTILES, embodiment, selection.episodes, dict(selection.trims)),
        lambda: summarize_relative(
            dataset, embodiment, episodes=selection, quantiles=QUANTILES, everything=True
        ),
        save=save,
    )


def rank_episodes(dataset: Dataset, embodiment: Embodiment, save: bool) -> "Ranking":
    from robolens.ranking.pictures.scoring import NO_PICTURES
    from robolens.ranking.rank import rank

    wait_for_ranking(dataset)
    settings = ("ranking", replace(embodiment, action_steps=()))  # it ignores the horizon
    ranking = cached_result(dataset, settings, lambda: rank(dataset, embodiment), save=save)
    findings = Findings(each for each in ranking.findings if each.check != NO_PICTURES)  # the page says that
    return _with_cached_pictures(dataset, replace(ranking, findings=findings))


def _with_cached_pictures(dataset: Dataset, ranking: "Ranking") -> "Ranking":
    """`ranking` with the pictures' reasons if all are in the cache, so that a reload shows the same order."""
    from robolens.ranking.pictures.looking import cached_survey
    from robolens.ranking.pictures.scoring import with_pictures

    try:
        survey = dataset.cameras and cached_survey(dataset, list(dataset.episodes), encoder_on_disk()[0])
    except RobolensError:  # the look itself says what is wrong with the encoder
        return ranking
    return with_pictures(ranking, dataset, survey) if survey else ranking


def encoder_on_disk() -> tuple[str, str | None]:
    """The encoder to use without a download, and the model that it stands in for."""
    from robolens.embeddings.encoder import COLOUR, default_encoder, has_vision, is_colour
    from robolens.embeddings.model_files import find_model

    name = default_encoder()
    return (COLOUR, name) if not is_colour(name) and has_vision() and not find_model(name) else (name, None)


def advise_on_settings(dataset: Dataset, embodiment: Embodiment, review: Path | None) -> "Advice":
    from robolens.ranking.advice import advise

    return advise(dataset, embodiment, review=open_verdicts(dataset, review))


def rank_mse(dataset: Dataset, embodiment: Embodiment, save: bool) -> "MseRanking":
    """Like `robolens mse` if state and action have the same shape, and otherwise over the paired joints."""
    from robolens.ranking.mse import rank_by_mse

    states, actions = ({group.feature for group in side} for side in (embodiment.states, embodiment.actions))
    options: dict[str, Any] = {"embodiment": embodiment}
    if len(states) == len(actions) == 1:
        state, action = dataset.features[states.pop()], dataset.features[actions.pop()]
        if state.shape == action.shape:
            options = {"state_key": state.key, "action_key": action.key}
    return cached_result(dataset, ("mse", options), lambda: rank_by_mse(dataset, **options), save=save)


def check_dataset(
    dataset: Dataset, embodiment: Embodiment | None, trainer: str | None, download: bool
) -> Findings:
    from robolens.checks.runner import check_datasets

    known = trainer if trainer and find(Trainer, trainer).formats else None
    checks = check_datasets([dataset], False, embodiment, known, {"download": int(download)})
    results = run_pass(lambda: list(checks))  # never from the cache
    return Findings(_with_own_ids(dataset, (finding for each in results for finding in each.findings)))


@dataclass(frozen=True)
class PluginCheckResult:
    """The findings of the users' checks, not folded so that each keeps its frames, and the checks' labels."""

    findings: list[Finding]
    labels: dict[str, str]


def run_plugin_checks(dataset: Dataset) -> PluginCheckResult | None:
    """Run only the users' checks, for the queue and the timeline. None if there are none."""
    from robolens.formats.checking import run_checks

    if not (checks := [each for each in plugins() if isinstance(each, Check)]):
        return None
    with unchanged(dataset):
        findings = run_pass(lambda: run_checks(dataset, [type(each) for each in checks]))
    return PluginCheckResult(_with_own_ids(dataset, findings), {each.name: each.label for each in checks})


def _with_own_ids(dataset: Dataset, findings: Iterable[Finding]) -> list[Finding]:
    """Checks give the ids and frames of the stored dataset. The player needs those of a derived one."""
    if dataset.stored_datasets == [dataset]:
        return list(findings)
    is_pooled = len(dataset.stored_datasets) > 1
    origins = {id: dataset.origin(id) for id in dataset.episodes}
    own_ids = {(o.dataset.name if is_pooled else None, o.episode): id for id, o in origins.items()}

    def convert(finding: Finding) -> Finding:
        ids = tuple(own_ids[key] for id in finding.episodes if (key := (finding.dataset, id)) in own_ids)
        if not ids:
            return finding
        start = origins[ids[0]].first_frame
        frames = finding.frames and (max(finding.frames[0] - start, 0), max(finding.frames[1] - start, 0))
        message = f"{finding.dataset}: {finding.message}" if is_pooled else finding.message
        return replace(finding, message=message, episodes=ids, frames=frames, dataset=None)

    return list(map(convert, findings))
