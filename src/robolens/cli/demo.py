"""`robolens demo`."""

from pathlib import Path

import click

from robolens.cli.options import PATH, running_options
from robolens.cli.output import say
from robolens.display import command_line


@click.command("demo")
@click.argument("out", type=PATH)
@click.option(
    "--kind",
    type=click.Choice(["lerobot", "raw", "pack"], case_sensitive=False),
    default="lerobot",
    show_default=True,
    help="A LeRobot v3.0 dataset, the raw recording that it was converted from, or a training pack.",
)
@running_options
def command(out: Path, kind: str) -> None:
    """Write the synthetic demo into the new or empty folder OUT.

    It has 30 episodes of an arm putting a cube on a plate, seen by two cameras. Seven have a planted fault.
    """
    from robolens.demo import pack, raw, write_demo

    {"lerobot": write_demo, "raw": raw.write_raw_demo, "pack": pack.write_pack_demo}[kind](out)
    next_step = "check" if kind == "pack" else "explore"
    say(f"Wrote the synthetic demo to {out}. Try: {command_line(['robolens', next_step, str(out)])}")
