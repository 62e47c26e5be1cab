"""The page's side panel: the state of the stored files, the command, and the findings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path

from robolens.app.components import markup
from robolens.app.components.findings import FindingList
from robolens.app.pages.normalisation.request import NormPreview, NormRequest
from robolens.app.session import Session
from robolens.display import pluralize
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.findings import Finding, Findings
from robolens.trainers.outliers import Outlier
from robolens.trainers.scaling_problems import ScalingProblem

_MOST_LINKS = 3
_KEEP_BOTH = "Choose its settings to compare it, or another folder to keep both."
_ASKS_FIRST = "Choose the settings of the other stored files before you write it."


def file_states(preview: NormPreview) -> str:
    """A line for each file: whether what is stored agrees with what is shown."""
    lines = []
    for path in preview.computed.plan.paths:
        wrong = _errors(preview, path)
        off = sum(each.check == "stats_differ" for each in wrong)
        if path in preview.conflicts:
            chip = markup.chip("other settings or dataset", "warning")
        elif not path.exists():
            chip = markup.chip("not written yet")
        elif wrong:
            chip = markup.chip(
                f"{pluralize(off, 'dimension')} off" if off else "stale or incomplete", "error"
            )
        else:
            chip = markup.chip("agrees with the frames", "ok")
        lines.append(f'<p style="padding:2px 0">{escape(path.name)} {chip}</p>')
    return "".join(lines)


def command_html(session: Session, request: NormRequest, preview: NormPreview | None) -> str:
    """The command that writes the same files. One that needs a file is shown only once that is there."""
    path = request.folder / EMBODIMENT_FILE
    if request.embodiment_to_save and not (preview and path.exists() and path not in preview.conflicts):
        return markup.muted(
            f"Write files also saves the embodiment, as {path.name}. The command needs that file."
        )
    return markup.command(session.command_line(request.arguments()))


def show_findings(
    findings: FindingList, preview: NormPreview, play: Callable[[ScalingProblem, Outlier], object]
) -> None:
    """Worst first. A scaling problem links to the player for the episodes that cause it."""
    problems = {problem.finding: problem for problem in preview.problems}

    def links(finding: Finding) -> str:
        if (problem := problems.get(finding)) is None:
            return ""
        return "".join(
            findings.link_to(f"Play episode {outlier.pooled_episode}", partial(play, problem, outlier))
            for outlier in problem.outliers[:_MOST_LINKS]
        )

    listed = Findings([*problems, *preview.findings, *_stored_file_findings(preview)])
    above = markup.heading("Findings", f"{len(listed):,}" if listed else "")
    below = "" if problems else markup.muted("Every dimension moves, and none is stretched by a few frames.")
    findings.show_findings(listed, above=above, below=below, links=links)


def _stored_file_findings(preview: NormPreview) -> Iterator[Finding]:
    """The first fault of each stored file. A file that is of something else is not called wrong."""
    for path, sentence in preview.conflicts.items():
        message = sentence.replace(str(path), path.name)
        yield Finding("stats_settings", "warning", message, path=str(path), remedy=_KEEP_BOTH)
    mend = _ASKS_FIRST if preview.conflicts else "Write the files to mend this."
    for path in preview.computed.plan.paths:
        if path not in preview.conflicts and path.exists() and (wrong := _errors(preview, path)):
            more = " The table shows what else is off." if wrong[1:] else ""
            yield replace(wrong[0], remedy=mend + more)


def _errors(preview: NormPreview, path: Path) -> list[Finding]:
    return [each for each in preview.compared if each.path == str(path) and each.severity == "error"]
