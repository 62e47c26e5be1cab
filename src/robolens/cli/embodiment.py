"""`robolens embodiment`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import PATH, Opener, dataset_options, embodiment_option, json_option
from robolens.cli.output import say, show, show_findings, show_json, show_table
from robolens.display import command_line, id_ranges, pluralize
from robolens.findings import backup_notes

if TYPE_CHECKING:
    from robolens.embodiments.model import Embodiment, Group


@click.command("embodiment")
@click.argument("name", metavar="DATASET")
@click.option(
    "--write",
    type=click.Choice(["robolens", "gr00t", "wallx"], case_sensitive=False),
    help="Write these files.",
)
@click.option(
    "--output-dir",
    type=PATH,
    metavar="DIR",
    help="[default: meta/ for modality.json, else the working directory]",
)
@click.option("--state-key", metavar="KEY", help="The measured feature.  [default: inferred]")
@click.option("--action-key", metavar="KEY", help="The commanded feature.  [default: inferred]")
@click.option(
    "--horizon", type=int, metavar="N", help="Steps in an action window.  [default: its own, or 16]"
)
@embodiment_option
@json_option
@dataset_options
def command(
    name: str,
    write: str | None,
    output_dir: Path | None,
    embodiment: str | None,
    as_json: bool,
    opener: Opener,
    **keys: Any,
) -> None:
    """Show which columns of DATASET mean what, or write that down for a trainer.

    gr00t is modality.json and a config file, and wallx is its keys file. A file that is replaced is kept
    as a backup.
    """
    from robolens.embodiments.files import FILE_TYPES, FILES_OF, write_embodiment
    from robolens.embodiments.loading import load_embodiment

    if output_dir and not write:
        raise click.UsageError("--output-dir is the folder for --write. Give that too.")
    dataset = opener(name)
    loaded = load_embodiment(dataset, embodiment, **keys)
    written = write_embodiment(dataset, write, output_dir, embodiment=loaded) if write else {}
    show_findings(backup_notes(written), err=True)
    if as_json:
        actions = [
            _group(each)
            | {
                "state": each.state,
                "relative": each.relative,
                "pose": each.pose,
                "control": loaded.describe_control(each),
            }
            for each in loaded.actions
        ]
        document = {
            "name": loaded.name,
            "horizon": loaded.horizon,
            "states": list(map(_group, loaded.states)),
        }
        show_json(document | {"actions": actions, "notes": loaded.notes, "written": list(written)})
    elif write:
        for path in written:
            show(f"Wrote {path}", color="green")
        if write == "gr00t" and next(iter(written)).parent != dataset.metadata_folder:
            say("GR00T reads modality.json from the dataset's meta/. Copy it there.")
        words = FILE_TYPES[FILES_OF[write][-1]].use(str(list(written)[-1]), loaded)
        if write == "gr00t" and not dataset.metadata_folder:
            words = ["export", "DATASET", "OUT", "--format", "v2.1"]
        say(f"Next: {command_line(['robolens', *(name if each == 'DATASET' else each for each in words)])}")
    else:
        _show(loaded)


def _group(group: "Group") -> dict[str, Any]:
    return {"name": group.name, "feature": group.feature, "dims": group.dims}


def _show(embodiment: "Embodiment") -> None:
    states = ([each.name, each.feature, id_ranges(each.dims)] for each in embodiment.states)
    show_table(
        ["state group", "feature", "dimensions"],
        states,
        f"{embodiment.name}, over {pluralize(embodiment.horizon, 'step')}",
    )
    show()
    show_table(*embodiment.action_table())
    for note in embodiment.notes:
        say(note)
