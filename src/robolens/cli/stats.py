"""`robolens stats`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli import options
from robolens.cli.output import show, show_findings, show_json, show_table
from robolens.display import pluralize
from robolens.errors import RobolensError

if TYPE_CHECKING:
    from robolens.stats.summary import Summaries


@click.command("stats", cls=options.SpacedNumbers)
@click.argument("datasets", nargs=-1, required=True, metavar="DATASET...")
@click.option("--features", multiple=True, metavar="KEYS", help="Only these features, separated by commas.")
@click.option("--episodes", metavar="IDS", help="Only these episodes, as in 0-9,12.")
@click.option("--task", "tasks", multiple=True, metavar="TEXT", help="Only this task. May be repeated.")
@click.option(
    "--quantiles", multiple=True, metavar="QS", help="Quantiles besides 0.01 and 0.99, as in 0.1,0.5."
)
@click.option("--relative", is_flag=True, help="Actions relative to the state, at each step of the horizon.")
@click.option(
    "--horizon", type=int, metavar="N", help="Steps for --relative.  [default: the embodiment's, or 16]"
)
@options.embodiment_option
@options.all_option
@options.review_option
@options.json_option
@options.dataset_options
@options.running_options
def command(
    datasets: tuple[str, ...],
    features: tuple[str, ...],
    episodes: str | None,
    tasks: tuple[str, ...],
    quantiles: tuple[str, ...],
    relative: bool,
    horizon: int | None,
    embodiment: str | None,
    everything: bool,
    review: Path | None,
    as_json: bool,
    opener: options.Opener,
) -> None:
    """Compute exact statistics of each dimension, pooled over every DATASET.

    Dropped episodes and trimmed frames are left out. Exit status 1 means that some rows could not be
    read, so the figures are partial.
    """
    from robolens.datasets.features import BOOKKEEPING
    from robolens.stats.engine import DEFAULT_QUANTILES

    if horizon is not None and not relative:
        raise RobolensError("--horizon counts the steps of relative actions. Add --relative.")
    if features and relative:
        raise RobolensError("--relative goes by the embodiment's action groups. Leave out --features.")
    opened = [opener(name) for name in datasets]
    keys = [key.strip() for listed in features for key in listed.split(",") if key.strip()]
    common: dict[str, Any] = {
        "episodes": episodes,
        "task": tasks or None,
        "quantiles": [*DEFAULT_QUANTILES, *_parse_quantiles(quantiles)],
        "histograms": False,
        "everything": everything,
        "review": review,
    }
    if relative:
        from robolens.stats.relative import summarize_relative

        summaries = summarize_relative(opened, embodiment, horizon=horizon, **common)
    else:
        from robolens.stats.features import summarize

        if embodiment is not None:  # it changes nothing here, but a mistyped one is refused
            from robolens.embodiments.loading import load_embodiment

            load_embodiment(opened[0], embodiment)
        summaries = summarize(opened, keys if features else None, **common)

    if as_json:
        show_json(summaries.to_dict())
    else:
        shown = [key for key in summaries if keys or relative or key not in BOOKKEEPING] or list(summaries)
        for position, key in enumerate(shown):
            if position:
                show()
            _show_summary(summaries, key, relative)
    show_findings(summaries.findings, err=True)
    raise SystemExit(int(summaries.partial))


def _parse_quantiles(texts: tuple[str, ...]) -> list[float]:
    try:
        return [float(word) for text in texts for word in text.replace(",", " ").split()]
    except ValueError:
        raise RobolensError(f"{' '.join(texts)!r} is not a list of quantiles. Write as in 0.1,0.5.") from None


def _show_summary(summaries: "Summaries", key: str, relative: bool) -> None:
    header, rows = summaries._only([key])._table()
    title = f"{key}: {pluralize(summaries[key].count, 'window' if relative else 'frame')}"
    if relative and (last := rows[-1][1]) > 3:
        rows = [row for row in rows if row[1] in (0, last // 2, last)]
        title += f", 3 of {last + 1} steps (--json has all)"
    columns = [
        at for at, name in enumerate(header) if at and (name != "count" or summaries[key].non_finite.any())
    ]
    title += " (partial)" if summaries.partial else ""
    show_table([header[at] for at in columns], [[row[at] for at in columns] for row in rows], title)
