"""`robolens rank`."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import Opener, dataset_options, embodiment_option, json_option, running_options
from robolens.cli.output import show, show_findings, show_json, show_table
from robolens.display import id_ranges, ids_argument, pluralize, trim_text
from robolens.findings import Finding

if TYPE_CHECKING:
    from robolens.datasets.dataset import Dataset
    from robolens.ranking.result import Ranking

_MIN_SHOWN, _MAX_SHOWN = 5, 50


@click.command("rank")
@click.argument("datasets", nargs=-1, required=True, metavar="DATASET...")
@click.option(
    "--top", type=click.IntRange(min=1), metavar="N", help="How many to list.  [default: the flagged]"
)
@click.option("--episodes", metavar="IDS", help="Only these, as in 0-9,12.")
@click.option("--pictures", is_flag=True, help="Also look at five pictures of each episode and camera.")
@click.option(
    "--encoder",
    metavar="NAME|FOLDER|colour",
    help="What to compare pictures by.  [default: facebook/dinov2-small with the extra vision, else colour]",
)
@click.option("--state-key", metavar="KEY", help="The measured feature.  [default: inferred]")
@click.option("--action-key", metavar="KEY", help="The commanded feature.  [default: inferred]")
@embodiment_option
@json_option
@dataset_options
@running_options
def command(
    datasets: tuple[str, ...], opener: Opener, top: int | None, as_json: bool, **settings: Any
) -> None:
    """Rank episodes by how suspicious they are, with reasons.

    An episode is flagged from a score of 1. Nothing is changed, and without --pictures no video is read.
    Several datasets are ranked as one, whose episodes are counted from 0 in the order given.
    """
    from robolens.formats.opening import open_together
    from robolens.ranking.rank import rank

    dataset = open_together([opener(name) for name in datasets])
    ranking, is_pooled = rank(dataset, **settings), len(datasets) > 1

    def own(findings: Iterable[Finding]) -> list[Finding]:
        return [_with_own_action(dataset, each) if is_pooled else each for each in findings]

    def origin(id: int) -> dict[str, object]:
        stored, own_id, _ = dataset.origin(id)
        return {"dataset": stored.name, "source_episode": own_id} if is_pooled else {}

    if as_json:
        episodes = [
            {
                "episode": e.episode,
                **origin(e.episode),
                "score": e.score,
                "flagged": e.flagged,
                "findings": own(e.findings),
                "trim": e.trim,
            }
            for e in ranking.episodes[:top]
        ]
        show_json({"episodes": episodes, "lag": ranking.lag, "findings": own(ranking.findings)})
    else:
        _show_ranking(ranking, top, origin)
        if is_pooled:
            runs = groupby(dataset.episodes, lambda id: dataset.origin(id).dataset.name)
            show(f"Counted together: {', '.join(f'{id_ranges(ids)} in {name}' for name, ids in runs)}.")
        if ranking.findings:
            show()
            show_findings(own(ranking.findings))
    sys.exit(0 if ranking.findings.ok else 1)


def _show_ranking(ranking: "Ranking", top: int | None, origin: Callable[[int], Mapping[str, object]]) -> None:
    from robolens.ranking.result import score_text

    flagged = len(ranking.flagged)
    listed = ranking.episodes[: top or min(max(flagged, _MIN_SHOWN), _MAX_SHOWN)]
    rows: list[list[object]] = []
    for each in listed:
        episode_cells: list[object] = [
            each.episode,
            *origin(each.episode).values(),
            f"{score_text(each.score):>5}",
            "flagged" if each.flagged else "",
        ]
        for finding, label in zip(each.findings, each.labels, strict=True):
            frames = "{}:{}".format(*finding.frames) if finding.frames else ""
            trim = f" Keep {trim_text(each.trim)}." if finding.action else ""  # its action applies the trim
            rows.append([*episode_cells, label, frames, finding.text + trim])
            episode_cells = [None] * len(episode_cells)
        if not each.findings:
            rows.append([*episode_cells, "", "", "Nothing stands out."])
    title = f"{ranking.name}: {flagged:,} of {pluralize(len(ranking), 'episode')} flagged"
    show_table(
        [
            "episode",
            *["dataset", "id there"] * bool(origin(listed[0].episode)),
            "score",
            "",
            "reason",
            "frames",
            "",
        ],
        rows,
        title + ("" if ranking.findings.ok else " (partial)"),
    )
    if flagged > len(listed):
        show(f"… and {flagged - len(listed):,} more flagged. --top {flagged} lists them all.")


def _with_own_action(dataset: "Dataset", finding: Finding) -> Finding:
    """A command takes one stored dataset and its ids. An action that is about several has none."""
    if finding.action is None or finding.dataset:
        return finding
    origins, (name, _, *rest) = list(map(dataset.origin, finding.episodes)), finding.action.arguments
    if name != "mark" or len({each.dataset for each in origins}) != 1:
        return replace(finding, action=None)
    arguments = (
        name,
        str(origins[0].dataset.root),
        ids_argument(each.episode for each in origins),
        *rest[1:],
    )
    return replace(finding, action=replace(finding.action, arguments=arguments))
