"""Results to stdout, messages to stderr. Text from a dataset never reaches the terminal raw."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import east_asian_width

import click

from robolens.display import number
from robolens.findings import Finding

_COLORS = {"error": "red", "warning": "yellow", "note": "cyan"}
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(message: str, color: str | None = None) -> None:
    """A message, on stderr."""
    click.secho(_plain(message), err=True, fg=color)


def show(text: str = "", *, bold: bool = False, color: str | None = None) -> None:
    """A result, on stdout."""
    click.secho(_plain(text), bold=bold or None, fg=color)


def show_json(document: Any) -> None:
    """One strict JSON document. It may hold arrays, paths and findings; NaN becomes null."""
    click.echo(json.dumps(_strict(document), allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Aligned columns, numbers to the right. On a terminal, a last column of text wraps."""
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
            padded[-1] = _wrapped(row[-1], indent)
        lines.append("  ".join(padded).rstrip())
    if title:
        show(title, bold=True)
    click.secho(lines[0], dim=True)
    click.echo("".join(f"{line}\n" for line in lines[1:]), nl=False)


def show_findings(findings: Iterable[Finding], *, err: bool = False) -> None:
    """Each finding with what to do about it; on stderr where they aren't the command's result."""
    for finding in findings:
        label = click.style(f"{finding.severity:<8}", fg=_COLORS[finding.severity], bold=True)
        named = f"{finding.dataset}: {finding.message}" if finding.dataset else finding.message
        click.echo(f"{label} {_wrapped(_cell(named), 9)}", err=err)
        for line in filter(
            None, [*finding.details, finding.remedy, finding.action and finding.action.command()]
        ):
            click.secho(f"{'':9}{_wrapped(_cell(line), 9)}", dim=True, err=err)


def _plain(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return number(value)
    return "" if value is None else _plain(str(value)).replace("\n", "\\n")


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(each) in "WF") for each in text)


def _wrapped(text: str, indent: int) -> str:
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    if room < 30:
        return text
    lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
    return f"\n{'':{indent}}".join(lines)


def _strict(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    if isinstance(value, Finding):
        return value.to_dict()
    return _strict(value.tolist()) if hasattr(value, "tolist") else str(value)
