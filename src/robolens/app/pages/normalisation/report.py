"""The view's right-hand side in words: how the stored files stand, and the findings with their links."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.pages.normalisation.request import Preview
from robolens.display import counted
from robolens.findings import SEVERITIES, Finding
from robolens.trainers.hazards import Hazard
from robolens.trainers.outliers import Outlier

_MOST_LINKS = 6
_MOST_FINDINGS = 60
_KEEP_BOTH = "Choose its settings to compare it, or another folder to keep both."
_ASKS_FIRST = "Choose the settings of the other stored files before you write it."


def files_report(preview: Preview) -> str:
    """A line for each file: whether what is stored agrees with what is shown."""
    lines = []
    for path in _paths(preview):
        wrong = _errors(preview, path)
        off = sum(each.check == "stats_differ" for each in wrong)
        if path in preview.conflicts:
            chip = markup.chip("other settings or dataset", "warning")
        elif not path.exists():
            chip = markup.chip("not written yet")
        elif wrong:
            chip = markup.chip(f"{counted(off, 'dimension')} off" if off else "stale or incomplete", "error")
        else:
            chip = markup.chip("agrees with the frames", "ok")
        lines.append(f'<p style="padding:2px 0">{escape(path.name)} {chip}</p>')
    return "".join(lines)


def show_findings(links: ClickableHTML, preview: Preview, go_to: Callable[[Hazard, Outlier], object]) -> None:
    """Worst first, each with a link to the player for the episodes that cause it."""
    listed = [(hazard.finding, _episodes(links, hazard, go_to)) for hazard in preview.hazards]
    listed += [(finding, "") for finding in preview.findings]
    listed += [(finding, "") for finding in _stored_wrongly(preview)]
    listed.sort(key=lambda each: SEVERITIES.index(each[0].severity))
    body = "".join(markup.finding(finding, link) for finding, link in listed[:_MOST_FINDINGS])
    if not preview.hazards:
        body += markup.muted("Every dimension moves, and none is stretched by a few frames.")
    if rest := listed[_MOST_FINDINGS:]:
        body += markup.muted(f"The command prints {counted(len(rest), 'more finding')}.")
    links.show_markup(markup.heading("Findings", f"{len(listed):,}" if listed else "") + body)


def _stored_wrongly(preview: Preview) -> Iterator[Finding]:
    """The first fault of each stored file. A file that is of something else is not called wrong."""
    for path, sentence in preview.conflicts.items():
        message = sentence.replace(str(path), path.name)
        yield Finding("stats_settings", "warning", message, path=str(path), remedy=_KEEP_BOTH)
    mend = _ASKS_FIRST if preview.conflicts else "Write the files to mend this."
    for path in _paths(preview):
        if path not in preview.conflicts and path.exists() and (wrong := _errors(preview, path)):
            more = f" With --check, the command lists {len(wrong) - 1:,} more." if wrong[1:] else ""
            yield replace(wrong[0], remedy=mend + more)


def _paths(preview: Preview) -> list[Path]:
    return list(dict.fromkeys(sheet.place.path for sheet in preview.computed.plan.sheets))


def _errors(preview: Preview, path: Path) -> list[Finding]:
    return [each for each in preview.compared if each.path == str(path) and each.severity == "error"]


def _episodes(links: ClickableHTML, hazard: Hazard, go_to: Callable[[Hazard, Outlier], object]) -> str:
    return " · ".join(
        links.link_to(f"Play episode {outlier.episode}", partial(go_to, hazard, outlier))
        for outlier in hazard.outliers[:_MOST_LINKS]
    )
