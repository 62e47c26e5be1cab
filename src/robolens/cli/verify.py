"""`robolens verify`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import PATH, Opener, dataset_options, json_option, running_options
from robolens.cli.output import show, show_findings, show_json, show_table

if TYPE_CHECKING:
    from robolens.verification.result import Verification

_PREFIX = "--args."
_MAX_ROWS = 20


class _PrefixedCommand(click.Command):
    """Also accepts each flag as `--args.FLAG` and with underscores, as tyro spells flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {flag for each in self.params for flag in (*each.opts, *each.secondary_opts)}

        def normalize(argument: str) -> str:
            name, equals, value = argument.partition("=")
            name = name.replace(_PREFIX, "--", 1).replace("_", "-")
            return name + equals + value if name in flags else argument

        return super().parse_args(ctx, list(map(normalize, args)))


@click.command("verify", cls=_PrefixedCommand)
@click.argument("paths", nargs=-1, metavar="[RAW] [DATASET]")
@click.option(
    "--raw-dir", type=PATH, metavar="RAW", help="The raw recording or other source, in place of RAW."
)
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
@click.option(
    "--array",
    metavar="NAME",
    help="The source's array of joint positions.  [default: joints in a raw recording]",
)
@click.option(
    "--action-shift",
    type=int,
    metavar="N",
    help="The action of row t comes from frame t + N.  [default: 1 for joint positions, else 0]",
)
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="RAW[=KEY]",
    help="Compare this source camera with that feature. Repeat it for each.  [default: all, by name]",
)
@click.option("--state-key", metavar="KEY", help="[default: observation.state]")
@click.option("--action-key", metavar="KEY", help="[default: action]")
@json_option
@dataset_options
@running_options
def command(
    paths: tuple[str, ...],
    raw_dir: Path | None,
    repo_id: str | None,
    as_json: bool,
    opener: Opener,
    **options: Any,
) -> None:
    """Compare a converted DATASET with RAW, its source, and name the cause of a mismatch.

    RAW is a recording or any other dataset; --fps and --use are about it. Each flag is also accepted with
    the prefix --args., as in --args.raw-dir.
    """
    from robolens.datasets.open_options import OpenOptions
    from robolens.verification.conversion import parse_cameras
    from robolens.verification.verify import open_source, verify

    arguments: list[Any] = [*([raw_dir] if raw_dir else []), *paths]
    if repo_id and arguments[1:] != [repo_id]:
        arguments.append(repo_id)
    if len(arguments) != 2:
        raise click.UsageError(
            "Name the converted dataset once, as DATASET or with --repo-id, and its source once, as RAW or "
            "with --raw-dir."
        )
    cameras = parse_cameras(options.pop("cameras"))
    source = open_source(arguments[0], opener.options)
    result = verify(source, replace(opener, options=OpenOptions())(arguments[1]), cameras=cameras, **options)
    if as_json:
        counts = {"frames": result.frames, "pictures": result.pictures}
        episodes = [each.to_dict() for each in result.episodes]
        show_json({"ok": result.ok, "findings": result.findings, "compared": counts, "episodes": episodes})
    else:
        _show_result(result)
    click.get_current_context().exit(0 if result.ok else 1)


def _show_result(result: "Verification") -> None:
    show_findings(result.findings, dataset=result.dataset.name)
    if failed := [each for each in result.episodes if not each.ok]:
        show()
        rows = ([each.episode, each.folder, *each.outcomes.values()] for each in failed[:_MAX_ROWS])
        show_table(["episode", "folder", *result.headings], rows)
        if len(failed) > _MAX_ROWS:
            show(f"… and {len(failed) - _MAX_ROWS:,} more; --json has them all.")
    if result.findings:
        show()
    show(result.summary, bold=True, color="green" if result.ok else "red")
