"""The line that says whether the dataset is fit to train on."""

from collections import Counter
from html import escape

from robolens.display import join_names, pluralize
from robolens.findings import Findings
from robolens.trainers.trainer import Trainer


def answer_html(
    findings: Findings | None,
    trainer: Trainer | None,
    undecided: int | None,
    to_apply: int,
    is_recording: bool,
) -> str:
    """`findings` are those of `check` for `trainer`. `undecided` counts flagged episodes with no verdict.

    Each is None while it is not known. `to_apply` counts the drops and trims, which a trainer ignores.
    """
    tone, answer, reason = _answer(findings, trainer, undecided, to_apply, is_recording)
    return f'<p class="message answer {tone}" role="status"><b>{answer}</b> {escape(reason)}</p>'


def _answer(
    findings: Findings | None,
    trainer: Trainer | None,
    undecided: int | None,
    to_apply: int,
    is_recording: bool,
) -> tuple[str, str, str]:
    if findings is None:
        return "pending", "Can I train on this?", "Not known until the checks have run."
    counts = Counter(each.severity for each in findings)
    with_trainer = f" with {trainer.label}" if trainer and trainer.formats else ""
    if errors := counts["error"]:
        return "error", f"Not ready to train on{with_trainer}.", f"Mend {pluralize(errors, 'error')} first."
    doubts = [pluralize(counts["warning"], "warning")] if counts["warning"] else []
    doubts += [pluralize(undecided, "flagged episode")] if undecided else []
    caveat = f" {trainer.label}'s own loader is not checked." if trainer and not trainer.formats else ""
    if to_apply:
        marks = pluralize(to_apply, "drop or trim", "drops and trims")
        caveat += f" Train on an export, which applies your {marks}."
    elif is_recording:
        caveat += " Most trainers read it once it is exported."
    if doubts or to_apply:
        look = f"Look at {join_names(doubts)} first." if doubts else "The checks found no fault."
        return (
            "warning",
            f"You can train on this{with_trainer}.",
            look + caveat,
        )
    unranked = " The episodes are not ranked." if undecided is None else ""
    return "ok", f"Ready to train on{with_trainer}.", f"The checks found no fault.{unranked}{caveat}"
