"""`robolens rank`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import Opener, dataset_options, embodiment_option, json_option, running_options
from robolens.cli.output import show, show_findings, show_json, show_table
from robolens.display import pluralize, trim_text

if TYPE_CHECKING:
    from robolens.ranking.result import Ranking

_MIN_SHOWN, _MAX_SHOWN = 5, 50


@click.command("rank")
@click.argument("dataset")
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
def command(dataset: str, opener: Opener, top: int | None, as_json: bool, **settings: Any) -> None:
    """Rank episodes by how suspicious they are, with reasons.

    An episode is flagged from a score of 1. Nothing is changed, and without --pictures no video is read.
    """
    from robolens.ranking.rank import rank

    ranking = rank(opener(dataset), **settings)
    if as_json:
        episodes = [
            {
                "episode": e.episode,
                "score": e.score,
                "flagged": e.flagged,
                "findings": e.findings,
                "trim": e.trim,
            }
            for e in ranking.episodes[:top]
        ]
        show_json({"episodes": episodes, "lag": ranking.lag, "findings": ranking.findings})
    else:
        _show_ranking(ranking, top)
    sys.exit(0 if ranking.findings.ok else 1)


def _show_ranking(ranking: "Ranking", top: int | None) -> None:
    from robolens.ranking.result import score_text

    flagged = len(ranking.flagged)
    listed = ranking.episodes[: top or min(max(flagged, _MIN_SHOWN), _MAX_SHOWN)]
    rows: list[list[object]] = []
    for each in listed:
        episode_cells: list[object] = [
            each.episode,
            f"{score_text(each.score):>5}",
            "flagged" if each.flagged else "",
        ]
        for finding, label in zip(each.findings, each.labels, strict=True):
            frames = "{}:{}".format(*finding.frames) if finding.frames else ""
            trim = f" Keep {trim_text(each.trim)}." if finding.action else ""  # its action applies the trim
            rows.append([*episode_cells, label, frames, finding.text + trim])
            episode_cells = [None] * 3
        if not each.findings:
            rows.append([*episode_cells, "", "", "Nothing stands out."])
    title = f"{ranking.name}: {flagged:,} of {pluralize(len(ranking), 'episode')} flagged"
    show_table(
        ["episode", "score", "", "reason", "frames", ""],
        rows,
        title + ("" if ranking.findings.ok else " (partial)"),
    )
    if flagged > len(listed):
        show(f"… and {flagged - len(listed):,} more flagged. --top {flagged} lists them all.")
    if ranking.findings:
        show()
        show_findings(ranking.findings)
