"""The view's right-hand side in words: how the stored files stand, and the findings with their links."""

from collections.abc import Callable
from functools import partial
from html import escape

from robolens.app import markup
from robolens.app.links import Links
from robolens.app.normalisation.request import Preview
from robolens.display import counted
from robolens.findings import SEVERITIES
from robolens.norms.hazards import Hazard
from robolens.norms.outliers import Outlier

_MOST_LINKS = 6
_MOST_FINDINGS = 60


def files_report(preview: Preview) -> str:
    """A line for each file: whether what is stored agrees with what is shown."""
    lines = []
    for path in dict.fromkeys(sheet.place.path for sheet in preview.computed.plan.sheets):
        wrong = [each for each in preview.compared if each.path == str(path) and each.severity == "error"]
        off = sum(each.check == "stats_differ" for each in wrong)
        faults = [each.message for each in wrong if each.check != "stats_differ"]
        if not path.exists():
            chip = markup.chip("not written yet")
        elif wrong:
            chip = markup.chip(f"{counted(off, 'dimension')} off" if off else "stale or incomplete", "error")
        else:
            chip = markup.chip("agrees with the frames", "ok")
        hint = escape("\n".join(faults[:8]))
        lines.append(f'<p style="padding:2px 0" title="{hint}">{escape(path.name)} {chip}</p>')
    return "".join(lines)


def show_findings(links: Links, preview: Preview, go_to: Callable[[Hazard, Outlier], object]) -> None:
    """Worst first, each with a link to the player for the episodes that cause it."""
    listed = [(hazard.finding, _episodes(links, hazard, go_to)) for hazard in preview.hazards]
    listed += [(finding, "") for finding in preview.findings]
    listed.sort(key=lambda each: SEVERITIES.index(each[0].severity))
    body = "".join(markup.finding(finding, link) for finding, link in listed[:_MOST_FINDINGS])
    if not preview.hazards:
        body = markup.muted("Every dimension moves, and none is stretched by a few frames.") + body
    if rest := listed[_MOST_FINDINGS:]:
        body += markup.muted(f"The command prints {counted(len(rest), 'more finding')}.")
    links.show_markup(markup.heading("Findings", f"{len(listed):,}" if listed else "") + body)


def _episodes(links: Links, hazard: Hazard, go_to: Callable[[Hazard, Outlier], object]) -> str:
    return " · ".join(
        links.link_to(f"episode {outlier.episode}", partial(go_to, hazard, outlier))
        for outlier in hazard.outliers[:_MOST_LINKS]
    )
