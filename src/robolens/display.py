"""Numbers, lists, commands and tables as people read them, for the terminal, notebooks and the app alike."""

import math
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from html import escape
from itertools import takewhile

_MOST_ROWS = 60
_QUOTED_CHARACTERS = 40


def number(value: float | None, digits: int = 4) -> str:
    """`value` to `digits` significant digits, with an exponent only where it is tiny or huge."""
    if value is None or math.isnan(value):
        return "–"
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def duration(seconds: float) -> str:
    """As in "2 h 5 min", "1 min 36 s" and "9 s"."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {rest} s" if minutes else f"{rest} s"


def pluralize(count: int, noun: str, plural: str = "") -> str:
    """As in "1 episode" and "1,200 episodes"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def id_ranges(ids: Iterable[int], most: int | None = 12) -> str:
    """Ids as in "0-9, 12", cut short after `most` runs."""
    runs: list[list[int]] = []
    for each in sorted(set(ids)):
        if runs and each == runs[-1][1] + 1:
            runs[-1][1] = each
        else:
            runs.append([each, each])
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs[:most])
    rest = sum(last - first + 1 for first, last in runs[most:]) if most else 0
    return f"{text} and {rest:,} more" if rest else text


def ids_argument(ids: Iterable[int]) -> str:
    """All ids as a command or an address takes them, as in "0-9,12"."""
    return id_ranges(ids, most=None).replace(" ", "")


def episodes_text(ids: Sequence[int]) -> str:
    """As in "episode 3" and "episodes 0-9, 12"."""
    return f"episode{'' if len(ids) == 1 else 's'} {id_ranges(ids)}"


def frames_text(first: int, last: int) -> str:
    """As in "frame 3" and "frames 3-9"."""
    return f"frame {first}" if first == last else f"frames {first}-{last}"


def dimensions_text(dims: Sequence[int]) -> str:
    """As in "dimension 3" and "dimensions 0-2, 5"."""
    return f"dimension{'' if len(dims) == 1 else 's'} {id_ranges(dims)}"


def join_names(names: Sequence[str], most: int | None = 6) -> str:
    """As in "a, b and c", or "a, b and 9 more" where there are over `most`."""
    if most and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def quote_difference(*texts: str) -> list[str]:
    """The texts in quotes. Long ones are cut to the part where they start to differ."""
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False)))
    start = max(0, same - _QUOTED_CHARACTERS + 10)
    stop = start + _QUOTED_CHARACTERS
    return [repr("…" * bool(start) + text[start:stop] + "…" * (len(text) > stop)) for text in texts]


def trim_text(trim: tuple[int, int] | None) -> str | None:
    """A trim as `mark --trim` takes it, as in "10:200"."""
    return trim and f"{trim[0]}:{trim[1]}"


def command_line(words: Sequence[str]) -> str:
    """`words` as one line that a POSIX shell, or PowerShell on Windows, reads back as those words."""
    if sys.platform != "win32":
        return shlex.join(words)
    doubled = (re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) for word in words)
    return " ".join(w if re.fullmatch(r"[\w\\/:-]+|--[\w.]+", w) else f"'{w}'" for w in doubled)


def html_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A plain table for a notebook's display. All text is escaped; long tables are cut and say so."""
    listed = list(rows)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in listed[:_MOST_ROWS])
    if len(listed) > _MOST_ROWS:
        rest = pluralize(len(listed) - _MOST_ROWS, "more row")
        body += f'<tr><td colspan="{len(header)}" style="text-align:left">… {rest}</td></tr>'
    return (
        f'<table><caption style="caption-side:top;text-align:left;font-weight:600">{escape(caption)}'
        f"</caption><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"<td>{number(value) if isinstance(value, float) else value}</td>"
    # Jupyter would typeset text between dollar signs.
    text = escape("" if value is None else str(value))
    return f'<td class="tex2jax_ignore mathjax_ignore" style="text-align:left">{text}</td>'
