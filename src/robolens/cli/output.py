"""Results to stdout, messages to stderr. Text from a dataset never reaches the terminal raw."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import click

from robolens.display import number
from robolens.findings import Finding

_COLORS = {"error": "red", "warning": "yellow", "note": "cyan"}
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(message: str, color: str | None = None) -> None:
    """A message, on stderr."""
    click.secho(_escape_controls(message), err=True, fg=color)


def show(text: str = "", *, bold: bool = False, color: str | None = None) -> None:
    """A result, on stdout."""
    click.secho(_escape_controls(text), bold=bold or None, fg=color)


def show_json(document: Any) -> None:
    """One strict JSON document. It may hold arrays, paths and findings; NaN becomes null."""
    click.echo(json.dumps(_json_value(document), allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Aligned columns, numbers to the right. On a terminal, a last column of text wraps.

    Rich's table takes 28 times as long for 10,000 rows, some seconds (benchmarks/plumbing_tables.py).
    """
    listed = list(rows)
    numeric = [any(isinstance(row[at], int | float) for row in listed) for at in range(len(header))]
    cells = [list(header), *([_cell(value) for value in row] for row in listed)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    indent = sum(widths[:-1]) + 2 * (len(widths) - 1)
    lines = []
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [g + c if right else c + g for c, g, right in zip(row, gaps, numeric, strict=True)]
        if not numeric[-1]:
            padded[-1] = _wrap(row[-1], indent)
        lines.append("  ".join(padded).rstrip())
    if title:
        show(title, bold=True)
    click.secho(lines[0], dim=True)
    click.echo("".join(f"{line}\n" for line in lines[1:]), nl=False)


def show_findings(findings: Iterable[Finding], *, err: bool = False, dataset: str | None = None) -> None:
    """Each finding with its details, remedy and command; on stderr where they are not the result.

    `dataset` is the name of the dataset that they are about, where the command has opened several.
    """
    paths = opened_paths()
    for finding in findings:
        severity = click.style(f"{finding.severity:<8}", fg=_COLORS[finding.severity], bold=True)
        message = f"{finding.dataset}: {finding.message}" if finding.dataset else finding.message
        click.echo(f"{severity} {_wrap(_cell(message), 9)}", err=err)
        for line in filter(None, [*finding.details, finding.remedy]):
            click.secho(f"{'':9}{_wrap(_cell(line), 9)}", dim=True, err=err)
        if finding.action:
            named = {words for name, words in paths if (finding.dataset or dataset or name) == name}
            command = finding.action.command(*named.pop()) if len(named) == 1 else finding.action.command()
            click.echo(f"{'':9}$ {_cell(command)}", err=err)


def opened_paths() -> list[tuple[str, tuple[str, ...]]]:
    """The name of each dataset that this command has opened, with its path and flags for another command."""
    return click.get_current_context().meta.setdefault("robolens.opened_paths", [])


def _escape_controls(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return number(value)
    return "" if value is None else _escape_controls(str(value)).replace("\n", "\\n")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrap(text: str, indent: int) -> str:
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    if room < 30:
        return text
    lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
    return f"\n{'':{indent}}".join(lines)


def _json_value(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): _json_value(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(each) for each in value]
    if isinstance(value, Finding):
        return value.to_dict()
    return _json_value(value.tolist()) if hasattr(value, "tolist") else str(value)
