"""The whole page. It has no script, asks for no other file, and escapes all text from the dataset."""

import os
import re
from collections.abc import Callable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.display import pluralize
from robolens.embodiments.loading import EmbodimentSource, embodiment_or_none
from robolens.embodiments.model import Embodiment
from robolens.errors import CancelledError, RobolensError
from robolens.files import is_inside
from robolens.findings import Finding, Findings
from robolens.formats.outputs import refuse_dataset_file, write_output
from robolens.ranking.rank import rank
from robolens.report.distributions import distributions_html
from robolens.report.episodes import worst_episodes_html
from robolens.report.joints import joints_to_draw
from robolens.report.verdicts import verdicts_html
from robolens.verdicts.marks import Mark
from robolens.verdicts.notes import lies_in_dataset
from robolens.verdicts.selection import as_review
from robolens.version import __version__

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_FINDINGS = 300


def require_report_path(path: Path, datasets: Sequence[Dataset], notes: bool = False) -> None:
    """Fail before the long work, if the report cannot be written, or would replace data or publish notes."""
    if notes and lies_in_dataset(path.absolute()):
        raise RobolensError(
            f"{path} lies in a dataset, so an upload would publish your notes. Give a place outside."
        )
    if os.path.isdir(path):  # noqa: PTH112 - pathlib raises for a name that is too long
        raise RobolensError(f"{path} is a folder. Give a file's name, such as {path / 'report.html'}.")
    is_page = path.suffix.lower() in (".html", ".htm")
    if not is_page and any(each.root and is_inside(path.parent, each.root) for each in datasets):
        raise RobolensError(
            f"{path} lies inside the dataset. Give a name that ends in .html, or another place."
        )
    refuse_dataset_file(path)


def write_report(
    path: Path,
    results: Sequence[tuple[Dataset, Findings]],
    *,
    deep: bool = False,
    embodiment: EmbodimentSource = None,
    review: Path | None = None,
    notes: bool = False,
) -> dict[Path, Path | None]:
    """One page for all the datasets, each with the findings that `check` gave. Returns as `write_output`."""
    names = ", ".join(dataset.name for dataset, _ in results)
    style = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
    with unchanged(*(dataset for dataset, _ in results)):
        sections = "".join(
            _dataset_html(dataset, findings, deep, embodiment, review, notes) for dataset, findings in results
        )
    page = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{escape(names)} · robolens check</title><style>{style}</style></head>"
        f"<body><main>{sections}<footer>Written by robolens {__version__}.</footer></main></body></html>\n"
    )
    return write_output(path, page.encode(errors="replace"))


def _dataset_html(
    dataset: Dataset,
    findings: Findings,
    deep: bool,
    source: EmbodimentSource,
    review: Path | None,
    notes: bool,
) -> str:
    unit = "episode" if dataset.has_episodes else "shard"
    facts = [dataset.format_label, pluralize(len(dataset.episodes), unit)]
    facts.append(pluralize(dataset.frames, "frame" if dataset.has_episodes else "sample"))
    if dataset.has_episodes:
        facts += [f"{dataset.fps:g} fps", pluralize(len(dataset.cameras), "camera"), dataset.robot_type or ""]
    state = "ok" if findings.ok else "error"
    html = (
        f'<section><header class="title"><div><h1>{escape(dataset.name)}</h1>'
        f'<p class="muted">{escape(" · ".join(filter(None, facts)))}</p></div>'
        f'<p class="tally {state}">{findings.tally}</p></header>'
        f"<h2>Findings</h2>{_findings_html(dataset, findings)}"
    )
    if dataset.cameras and dataset.has_episodes and not deep:
        html += f'<p class="muted">{_with_code("The pictures were not decoded: `--deep` does that.")}</p>'
    if dataset.episodes:
        embodiment = _embodiment_or_none(dataset, source)
        joints = joints_to_draw(dataset, embodiment)
        if dataset.has_episodes:
            marks: dict[int, Mark] = {}

            def verdicts() -> str:
                marks.update((opened := as_review(dataset, review)).marks)
                return verdicts_html(opened, notes)

            html += _section_html("Verdicts", verdicts)
            html += _section_html(
                "Worst episodes",
                lambda: worst_episodes_html(dataset, rank(dataset, embodiment), findings, joints, marks),
            )
        html += _section_html("Distributions", lambda: distributions_html(dataset, joints))
    return f"{html}</section>"


def _embodiment_or_none(dataset: Dataset, source: EmbodimentSource) -> Embodiment | None:
    """The one asked for, else an inferred one: a broken modality file is among the findings."""
    try:
        return embodiment_or_none(dataset, source)
    except CancelledError:
        raise
    except RobolensError:
        return embodiment_or_none(dataset)


def _section_html(title: str, draw: Callable[[], str]) -> str:
    try:
        return f"<h2>{title}</h2>{draw()}"
    except CancelledError:
        raise
    except RobolensError as error:
        return f'<h2>{title}</h2><p class="muted">{escape(str(error))}</p>'


def _findings_html(dataset: Dataset, findings: Findings) -> str:
    if not findings:
        return '<p class="muted">The metadata, the rows and the files agree.</p>'
    rest = len(findings) - _MOST_FINDINGS
    more = f'<p class="muted">And {pluralize(rest, "more finding")}.</p>' if rest > 0 else ""
    rows = "".join(_finding_html(each, dataset.name) for each in findings[:_MOST_FINDINGS])
    return f'<table class="findings">{rows}</table>{more}'


def _finding_html(finding: Finding, dataset: str) -> str:
    text = f"<p>{escape(finding.message)}</p>"
    if lines := "".join(f"<p>{escape(line)}</p>" for line in finding.details):
        text += f'<details class="muted"><summary>Details</summary>{lines}</details>'
    if finding.remedy:
        text += f'<p class="muted">{_with_code(finding.remedy)}</p>'
    if finding.action:
        text += f"<p><code>{escape(finding.action.command(dataset))}</code></p>"
    severity = f'<span class="tag {finding.severity}">{finding.severity}</span>'
    return f"<tr><td>{severity}</td><td>{text}</td><td><code>{escape(finding.check)}</code></td></tr>"


def _with_code(text: str) -> str:
    """`text` as HTML, with what stands in backticks set as code."""
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text))
