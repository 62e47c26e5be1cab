"""`robolens verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import PATH, Opener, dataset_options, json_option, running_options
from robolens.cli.output import show, show_findings, show_json, show_table

if TYPE_CHECKING:
    from robolens.verification.result import Verification

_PREFIX = "--args."
_MOST_ROWS = 20


class _PrefixedCommand(click.Command):
    """Takes each flag as `--args.FLAG` too, and with underscores, as tyro spells them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {flag for each in self.params for flag in (*each.opts, *each.secondary_opts)}

        def respelled(argument: str) -> str:
            name, equals, value = argument.partition("=")
            name = name.replace(_PREFIX, "--", 1).replace("_", "-")
            return name + equals + value if name in flags else argument

        return super().parse_args(ctx, list(map(respelled, args)))


@click.command("verify", cls=_PrefixedCommand)
@click.argument("dataset", required=False)
@click.option("--raw-dir", type=PATH, required=True, metavar="RAW", help="The raw recording's folder.")
@click.option("--repo-id", metavar="ID", help="The dataset, in place of DATASET.")
@click.option("--atol", type=float, default=1e-5, show_default=True, help="As numpy.allclose takes it.")
@click.option("--check-videos/--no-check-videos", default=True, help="Compare pictures.  [default: on]")
@click.option(
    "--num-video-samples",
    type=int,
    default=5,
    show_default=True,
    metavar="N",
    help="Evenly spaced pictures for each camera and episode.",
)
@click.option("--array", default="joints", show_default=True, metavar="NAME", help="The array in each npz.")
@click.option(
    "--action-shift",
    type=int,
    default=1,
    show_default=True,
    metavar="N",
    help="The action of row t is the joints of frame t + N.",
)
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="RAW[=KEY]",
    help="Compare this raw camera with that feature. Repeat it for each.  [default: all, by name]",
)
@click.option("--state-key", metavar="KEY", help="[default: observation.state]")
@click.option("--action-key", metavar="KEY", help="[default: action]")
@json_option
@dataset_options
@running_options
def command(
    dataset: str | None, raw_dir: Path, repo_id: str | None, as_json: bool, opener: Opener, **options: Any
) -> None:
    """Compare a converted dataset with its raw recording, and name the likely cause of a mismatch.

    Each flag is also accepted with the prefix --args., as in --args.raw-dir.
    """
    from robolens.verification.conversion import parse_cameras
    from robolens.verification.verify import open_recording, verify

    if not (name := dataset or repo_id) or (dataset and repo_id and dataset != repo_id):
        raise click.UsageError("Name the converted dataset once, as DATASET or with --repo-id.")
    cameras = parse_cameras(options.pop("cameras"))
    result = verify(open_recording(raw_dir), opener(name), cameras=cameras, **options)
    if as_json:
        counts = {"frames": result.frames, "pictures": result.pictures}
        episodes = [each.to_dict() for each in result.episodes]
        show_json({"ok": result.ok, "findings": result.findings, "compared": counts, "episodes": episodes})
    else:
        _show(result)
    click.get_current_context().exit(0 if result.ok else 1)


def _show(result: "Verification") -> None:
    show_findings(result.findings)
    if failed := [each for each in result.episodes if not each.ok]:
        show()
        rows = ([each.episode, each.folder, *each.outcomes.values()] for each in failed[:_MOST_ROWS])
        show_table(["episode", "folder", *result.headings], rows)
        if len(failed) > _MOST_ROWS:
            show(f"… and {len(failed) - _MOST_ROWS:,} more; --json has them all.")
    if result.findings:
        show()
    show(result.summary, bold=True, color="green" if result.ok else "red")
