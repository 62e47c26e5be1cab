"""`robolens mse`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import (
    PATH,
    Opener,
    dataset_options,
    embodiment_option,
    json_option,
    running_options,
)
from robolens.cli.output import say, show, show_findings, show_json, show_table
from robolens.display import pluralize

if TYPE_CHECKING:
    from robolens.ranking.mse import MseRanking


@click.command("mse")
@click.argument("dataset")
@click.option("--state-key", metavar="KEY", help="The measured feature.  [default: inferred]")
@click.option("--action-key", metavar="KEY", help="The commanded feature.  [default: inferred]")
@click.option(
    "--top-percent", type=float, default=1.0, show_default=True, help="The share of episodes to list."
)
@click.option("--show-all-mse", is_flag=True, help="List every episode's score too.")
@click.option("--output", type=PATH, metavar="FILE", help="Write the top episodes here.")
@click.option("--per-frame", is_flag=True, help="Take the mean over frames, not the sum.")
@click.option("--lag", type=int, default=0, metavar="N", help="Compare with the state N frames later.")
@click.option("--scale", is_flag=True, help="Divide each joint by its std.")
@click.option("--paired", is_flag=True, help="Compare the embodiment's pairs of joints.")
@click.option("--episodes", metavar="IDS", help="Only these, as in 0-9,12.")
@embodiment_option
@json_option
@dataset_options
@running_options
def command(
    dataset: str, opener: Opener, show_all_mse: bool, output: Path | None, as_json: bool, **settings: Any
) -> None:
    """Rank episodes by the squared difference between state and action.

    An episode's score is the sum over its frames of the mean over dimensions of (state - action)².
    """
    from robolens.findings import backup_notes
    from robolens.formats.outputs import refuse_dataset_file, write_output
    from robolens.ranking.mse import rank_by_mse

    if output:
        refuse_dataset_file(output)
    ranking = rank_by_mse(opener(dataset), **settings)
    if output:
        written = write_output(output, ranking.to_text(dataset))
        say(f"Wrote {output}")
        show_findings(backup_notes(written), err=True)
    if as_json:
        show_json(_json_document(ranking))
    else:
        _show_ranking(ranking, show_all_mse)
        show_findings(ranking.findings, err=True)
    sys.exit(0 if ranking.findings.ok else 1)


def _json_document(ranking: "MseRanking") -> dict[str, Any]:
    reasons = ranking.reasons
    return {
        "state_key": ranking.state_key,
        "action_key": ranking.action_key,
        "top": ranking.top,
        "episodes": [
            {"episode": id, "mse": score} | ({"reason": reasons[id]} if id in reasons else {})
            for id, score in ranking.mse.items()
        ],
        "statistics": ranking.statistics,
        "findings": ranking.findings,
    }


def _show_ranking(ranking: "MseRanking", everything: bool) -> None:
    scores, reasons = ranking.mse, ranking.reasons
    header = ["rank", "episode", "mse", *(["reason"] if reasons else [])]
    rows = [[at, id, scores[id], reasons.get(id)][: len(header)] for at, id in enumerate(ranking.top, 1)]
    size = pluralize(len(scores), "episode") + ("" if ranking.findings.ok else " (partial)")
    show_table(
        header,
        rows,
        f"Top {ranking.top_percent:g}% of {size}: {ranking.state_key} against {ranking.action_key}",
    )
    show()
    show_table(list(ranking.statistics), [list(ranking.statistics.values())], "All scores")
    if everything:
        show()
        show_table(["episode", "mse"], sorted(scores.items()), "Every episode")
