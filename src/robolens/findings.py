"""Findings: the one type in which readers, checks, the ranking and the verifier report what they see."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from robolens.display import command_line, episodes_text, html_table, id_ranges, pluralize

if TYPE_CHECKING:
    import pandas as pd

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
MESSAGE_CHARACTERS = 200
_EXAMPLES = 3


@dataclass(frozen=True)
class Action:
    """A robolens command that carries out a remedy. The terminal prints it, and a page shows a button.

    Attributes:
        label: The button's text, such as "Export a copy".
        arguments: The words after `robolens`. `DATASET` stands for the dataset that the finding is about.
    """

    label: str
    arguments: tuple[str, ...]

    def command(self, dataset: str = "DATASET", *flags: str) -> str:
        """The line to type in a shell, for the dataset of this path or repo id, which opens with `flags`."""
        words = (dataset if each == "DATASET" else each for each in self.arguments)
        return command_line(["robolens", *words, *flags])


EXPORT = "An exported copy has this put right."
EXPORT_COPY = Action("Export a copy", ("export", "DATASET", "OUT"))


@dataclass(frozen=True)
class Finding:
    """Something worth a person's attention, and where it is.

    Attributes:
        check: What found it, in snake case, such as `missing_video`.
        message: One sentence of at most 200 characters. What does not fit is moved to `details`.
        episode: The episode's id, where it is about exactly one.
        frames: The first and last frame, counted from 0, both included.
        dimension: The position within `feature`, flattened. The message gives its name.
        episodes: Every episode that it is about.
        path: The file that it is about.
        remedy: What to do about it, in words.
        details: Examples, figures and explanations, a line each.
        action: The command that carries out the remedy, where there is one.
        dataset: The name of the dataset that it is about, where several were given.
        region: The part of a picture that it is about: the left, top, right and bottom edge, from 0 to 1.
        usual: The episode and the frame whose picture to compare with.
        explained_by: The checks of which it is a side effect, if they report the same episodes.
        template, figures, size: What `Fault.at` keeps for `fold`.
    """

    check: str
    severity: Severity
    message: str
    episode: int | None = None
    frames: tuple[int, int] | None = None
    feature: str | None = None
    dimension: int | None = None
    episodes: tuple[int, ...] = ()
    path: str | None = None
    remedy: str | None = None
    details: tuple[str, ...] = ()
    action: Action | None = None
    dataset: str | None = None
    region: tuple[float, float, float, float] | None = None
    usual: tuple[int, int] | None = None
    explained_by: tuple[str, ...] = field(default=(), compare=False, repr=False)
    template: str = field(default="", compare=False, repr=False)
    figures: str = field(default="", compare=False, repr=False)
    size: float = field(default=0.0, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.severity not in SEVERITIES:
            raise ValueError(f"A finding's severity is error, warning or note, not {self.severity!r}.")
        # NumPy's integers are welcome, but JSON takes only Python's.
        episodes = tuple(
            map(int, self.episodes if len(self.episodes) or self.episode is None else [self.episode])
        )
        message, *rest = _split_message(self.message)
        vars(self).update(
            episodes=episodes,
            episode=episodes[0] if len(episodes) == 1 else None,
            frames=None if self.frames is None else (int(self.frames[0]), int(self.frames[1])),
            dimension=None if self.dimension is None else int(self.dimension),
            message=message,
            details=(*rest, *([self.details] if isinstance(self.details, str) else self.details)),
        )

    @property
    def text(self) -> str:
        """The message, followed by the details."""
        return " ".join([self.message, *self.details])

    def to_dict(self) -> dict[str, Any]:
        """The fields that are known, ready for JSON."""
        known = {
            name: value for name in _FIELDS if (value := getattr(self, name)) is not None and value != ()
        }
        if self.action:
            known["action"] = {"label": self.action.label, "arguments": list(self.action.arguments)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in known.items()}


_FIELDS = [each.name for each in fields(Finding) if each.compare]


def _split_message(message: str) -> list[str]:
    """A message within the limit, followed by the rest of the text if there is more."""
    if len(message) <= MESSAGE_CHARACTERS:
        return [message]
    for ending in (r"\. ", ": "):
        if end := max((m.end() for m in re.finditer(ending, message[: MESSAGE_CHARACTERS + 1])), default=0):
            return [f"{message[: end - 2]}.", message[end:]]
    return [f"{message[: MESSAGE_CHARACTERS - 1]}…", message]


class Findings(tuple[Finding, ...]):
    """Findings without repeats, worst first, and otherwise in the order given."""

    def __new__(cls, findings: Iterable[Finding] = ()) -> "Findings":
        distinct = dict.fromkeys(findings)
        return super().__new__(cls, sorted(distinct, key=lambda each: SEVERITIES.index(each.severity)))

    @property
    def ok(self) -> bool:
        """Whether none is an error."""
        return all(each.severity != "error" for each in self)

    @property
    def tally(self) -> str:
        """As in "2 errors, 1 note", or "No errors, 1 note"."""
        counts = Counter(each.severity for each in self)
        parts = [pluralize(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
        return ", ".join(["No errors", *parts] if self.ok else parts)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each finding."""
        import pandas as pd

        frame = pd.DataFrame([[getattr(each, name) for name in _FIELDS] for each in self], columns=_FIELDS)
        return frame.astype({"episode": "Int64", "dimension": "Int64"})

    def _repr_html_(self) -> str:
        return html_table(
            pluralize(len(self), "finding"),
            ["severity", "check", "episodes", "message", "what to do"],
            ([f.severity, f.check, id_ranges(f.episodes), f.text, f.remedy] for f in self),
        )


@dataclass(frozen=True)
class Fault:
    """A kind of fault that any number of episodes may have.

    Attributes:
        template: A sentence without its full stop, with `{}` where the episodes are named. It may
            also hold `{feature}`.
    """

    check: str
    severity: Severity
    template: str
    remedy: str
    feature: str | None = None
    action: Action | None = None
    explained_by: tuple[str, ...] = ()

    def of(self, feature: str) -> "Fault":
        """This fault in one feature."""
        return replace(self, feature=feature)

    def at(
        self,
        episodes: Sequence[int],
        figures: str = "",
        frames: tuple[int, int] | None = None,
        path: str | None = None,
        size: float = 0.0,
        dimension: int | None = None,
    ) -> Finding:
        """The finding for one occurrence.

        Args:
            figures: As in "38 pictures for 40 rows".
            size: How bad it is. `fold` takes the largest as its examples.
        """
        return Finding(
            **vars(self),
            message=_from_template(self.template, self.feature, episodes, figures),
            episodes=tuple(episodes),
            frames=frames,
            dimension=dimension,
            path=path,
            figures=figures,
            size=size,
        )


def mended_by_export(
    check: str, severity: Severity, template: str, explained_by: tuple[str, ...] = ()
) -> Fault:
    """A fault that an exported copy does not have."""
    return Fault(check, severity, template, EXPORT, action=EXPORT_COPY, explained_by=explained_by)


def fold(findings: Iterable[Finding], most_apart: int = _EXAMPLES) -> Findings:
    """One finding for one cause: side effects are dropped, and like findings become one.

    Findings are alike if they are about episodes and agree in check, severity, feature, remedy and dataset.
    Up to `most_apart` of them stay apart, so that each can be jumped to, unless they come from a `Fault`
    and have no frames.
    """
    groups: dict[object, list[Finding]] = {}
    for each in _without_side_effects(list(dict.fromkeys(findings))):
        kind = (each.check, each.severity, each.feature, each.remedy, each.dataset, each.template)
        groups.setdefault(kind if each.episodes else each, []).append(each)
    folded: list[Finding] = []
    for group in groups.values():
        if group[0].template:
            apart = len(group) <= most_apart and all(each.frames for each in group)
            folded += map(_fold_occurrences, [[each] for each in group] if apart else [group])
        else:
            folded += group if len(group) <= most_apart else _fold_messages(group)
    return Findings(folded)


def _without_side_effects(findings: Sequence[Finding]) -> Iterator[Finding]:
    wanted = {check for each in findings for check in each.explained_by}
    causes: dict[tuple[str | None, str], dict[str | None, set[int]]] = {}
    for each in findings:
        if each.check in wanted:
            by_feature = causes.setdefault((each.dataset, each.check), {})
            by_feature.setdefault(each.feature, set()).update(each.episodes)
    for each in findings:
        explained = [
            episodes
            for check in each.explained_by
            for feature, episodes in causes.get((each.dataset, check), {}).items()
            if feature is None or each.feature in (None, feature)
        ]
        if not (explained and all(any(id in episodes for episodes in explained) for id in each.episodes)):
            yield each


def _fold_occurrences(group: Sequence[Finding]) -> Finding:
    """Occurrences of one `Fault`: the message names all episodes and gives the worst one's figures."""
    group = sorted(group, key=lambda each: -each.size)
    worst, ids = group[0], sorted({id for each in group for id in each.episodes})
    figures, details = worst.figures, []
    if any(each.figures != worst.figures for each in group):
        figures = figures and f"{figures} ({episodes_text(worst.episodes)})"
        examples = [each for each in group[1:_EXAMPLES] if each.figures]
        details = [f"{episodes_text(each.episodes).capitalize()}: {each.figures}." for each in examples]
        details += _how_many_more(len(group) - _EXAMPLES)
    message = _from_template(worst.template, worst.feature, ids, figures)
    return replace(_covering(group, ids), message=message, details=tuple(details), template="")


def _fold_messages(group: Sequence[Finding]) -> Sequence[Finding]:
    """The first finding stands for the others, unless they add no episode to it."""
    first, ids = group[0], sorted({id for each in group for id in each.episodes})
    if not (others := sorted(set(ids) - set(first.episodes))):
        return group
    more = f"{pluralize(len(others), 'more episode')}: {id_ranges(others, 6)}"
    examples = [each.message for each in group[1:_EXAMPLES]]
    return [
        replace(
            _covering(group, ids),
            message=f"{first.message} Likewise in {more}.",
            details=(*first.details, *examples, *_how_many_more(len(group) - _EXAMPLES)),
        )
    ]


def _covering(group: Sequence[Finding], ids: Sequence[int]) -> Finding:
    """The first of `group` for all of `ids`, without the frames and the dimension unless they still hold."""
    first = group[0]
    return replace(
        first,
        episodes=tuple(ids),
        frames=first.frames if len(ids) == 1 else None,
        dimension=first.dimension if all(each.dimension == first.dimension for each in group) else None,
    )


def _from_template(template: str, feature: str | None, ids: Sequence[int], figures: str) -> str:
    named = episodes_text(ids) if len(ids) < 4 else f"{pluralize(len(ids), 'episode')} ({id_ranges(ids, 6)})"
    return f"{template.format(named, feature=feature)}{f': {figures}' if figures else ''}."


def _how_many_more(count: int) -> list[str]:
    return [f"And {count:,} more."] if count > 0 else []


def backup_notes(written: Mapping[Path, Path | None]) -> list[Finding]:
    """A note for each file that a write replaced, given what `write_together` returned."""
    return [
        Finding(
            "file_replaced",
            "note",
            f"The earlier {path.name} was replaced.",
            path=str(backup),
            remedy=f"To have it back, copy it from {backup}",
        )
        for path, backup in written.items()
        if backup
    ]
