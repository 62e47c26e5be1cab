"""The causes of a mismatch that verify can name, and the findings that report them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from robolens.datasets.features import Feature
from robolens.display import join_names, number, pluralize
from robolens.findings import MESSAGE_CHARACTERS, Fault, Finding, fold
from robolens.verification.conversion import short_name

FRAMES, TASK = "frames", "task"
_EVIDENCE_CHARACTERS = 100


class CauseKind(NamedTuple):
    """How one cause is reported.

    Attributes:
        label: A few words for a cell of the table.
        template: As for a `Fault`. `{feature}` stands for all features that show the cause.
    """

    label: str
    template: str
    remedy: str


_VALUES, _PICTURES = "The values of {feature}", "The pictures of {feature}"
_IF_MEANT = "If this is intended, give"
_UNITS = "Keep the source's units."
_AS_RECORDED = "Encode the pictures as they were recorded, at the same size."
_IN_STEP = "Encode picture t for row t. In v3.0, check from_timestamp too."

# Each of these explains a difference. They are reported first, in this order.
_EXPLANATIONS = {
    "state_action_swapped": CauseKind(
        "swapped", "The state and the action are swapped in {}", "Exchange the two in the converter."
    ),
    "state_shifted": CauseKind(
        "shifted", "The state is shifted in {}", "Write frame t of the source as the state of row t."
    ),
    "action_not_shifted": CauseKind(
        "not shifted", "The action is not shifted in {}", f"Shift it. {_IF_MEANT} --action-shift 0."
    ),
    "action_shifted_twice": CauseKind(
        "shifted twice", "The action is shifted twice in {}", f"Shift it once. {_IF_MEANT} --action-shift."
    ),
    "action_is_state": CauseKind(
        "is the state", "The action is a copy of the state in {}", "Write the source's action."
    ),
    "action_shifted": CauseKind(
        "shifted", "The action is shifted wrongly in {}", f"Correct the shift. {_IF_MEANT} --action-shift."
    ),
    "action_is_delta": CauseKind(
        "deltas",
        "The action is the step from the state, not the target position, in {}",
        "Write positions. A trainer computes the differences itself.",
    ),
    "joints_permuted": CauseKind(
        "joints permuted", "The joints of {feature} are permuted in {}", "Keep the source's order of joints."
    ),
    "degrees_for_radians": CauseKind("degrees", _VALUES + " are degrees for radians in {}", _UNITS),
    "radians_for_degrees": CauseKind("radians", _VALUES + " are radians for degrees in {}", _UNITS),
    "sign_flipped": CauseKind(
        "sign flipped", _VALUES + " have the wrong sign in {}", "Keep the source's signs."
    ),
    "frames_dropped": CauseKind(
        "frames dropped", "The later rows are shifted in {}", "Convert every frame once, in order."
    ),
    "values_rounded": CauseKind(
        "rounded", _VALUES + " are rounded in {}", f"Store float32 or better. {_IF_MEANT} a larger --atol."
    ),
    "values_rescaled": CauseKind(
        "rescaled", _VALUES + " have another scale or zero in {}", "Convert the values as they were recorded."
    ),
    "cameras_swapped": CauseKind(
        "cameras swapped", "The cameras are swapped in {}", "Correct the converter's mapping of cameras."
    ),
    "red_blue_swapped": CauseKind(
        "red and blue swapped",
        _PICTURES + " have red and blue swapped (BGR for RGB) in {}",
        "OpenCV reads BGR. Convert its pictures to RGB, once, before encoding.",
    ),
    "picture_flipped": CauseKind("flipped", _PICTURES + " are flipped in {}", _AS_RECORDED),
    "picture_rotated": CauseKind("rotated", _PICTURES + " are rotated in {}", _AS_RECORDED),
    "picture_resized": CauseKind("resized", _PICTURES + " are resized in {}", _AS_RECORDED),
    "video_early": CauseKind("video early", _PICTURES + " are ahead of the rows in {}", _IN_STEP),
    "video_late": CauseKind("video late", _PICTURES + " are behind the rows in {}", _IN_STEP),
    "video_frozen": CauseKind(
        "frozen",
        "The video of {feature} shows one picture throughout, while the source moves, in {}",
        "Make the converter read a new picture for each row.",
    ),
}
# Each of these is only the difference itself.
_DIFFERENCES = {
    "width_mismatch": CauseKind(
        "other width",
        _VALUES + " have another width than the source's in {}",
        "Name the right arrays with --array, --state-key and --action-key.",
    ),
    "frame_count": CauseKind(
        "other count", "The number of rows is wrong in {}", "Convert every frame that has an action."
    ),
    "values_differ": CauseKind(
        "differs", _VALUES + " differ from the source in {}", "Check the source, and convert again."
    ),
    "task_missing": CauseKind(
        "no task", "The task is missing in {}", "Write a task_index for each row, and list its text."
    ),
    "task_mismatch": CauseKind(
        "other task", "The task differs from the source in {}", "Take the task's text from the source."
    ),
    "picture_size": CauseKind("other size", _PICTURES + " are cropped, padded or scaled in {}", _AS_RECORDED),
    "picture_differs": CauseKind(
        "differs",
        _PICTURES + " differ from the source in {}",
        "Encode the video again from this episode, at a better quality.",
    ),
    "missing_picture": CauseKind(
        "missing",
        "Pictures of {feature} are missing in {}",
        "Encode or copy the video again. `robolens check` says more.",
    ),
    "picture_differs_in_part": CauseKind(
        "differs in part",
        "Part of the picture of {feature} shows something else in {}",
        "Look at it on the Verify page. It may be the video of another episode.",
    ),
}
_KINDS = _EXPLANATIONS | _DIFFERENCES
_RANKS = {check: rank for rank, check in enumerate(_KINDS)}
# These tend to affect single episodes, so that a few of them are each worth a finding with its frames.
_PER_EPISODE = {*_DIFFERENCES, "frames_dropped"}


@dataclass(frozen=True)
class Cause:
    """Why an episode differs from its source. `evidence` is a clause, as in "late by 2 frames"."""

    check: str
    evidence: str = ""

    @property
    def label(self) -> str:
        return _KINDS[self.check].label

    @property
    def rank(self) -> int:
        """Its place in a report. A cause comes before the differences that follow from it."""
        return _RANKS[self.check]


@dataclass(frozen=True)
class Mismatch:
    """One comparison that one episode fails.

    Attributes:
        column: A feature's key, `FRAMES` or `TASK`.
        frames: The first and the last bad frame.
        bad: How many of the `compared` frames are bad. 0 where they were not counted.
        largest: The largest difference, which is in `dimension`. For pictures, the largest mean difference.
    """

    episode: int
    column: str
    cause: Cause
    frames: tuple[int, int] | None = None
    bad: int = 0
    compared: int = 0
    largest: float | None = None
    dimension: int | None = None
    path: str | None = None

    def with_frames(self, frames: Sequence[int] | np.ndarray, compared: int) -> "Mismatch":
        """This mismatch with its bad `frames`, which are in rising order."""
        return replace(self, frames=(int(frames[0]), int(frames[-1])), bad=len(frames), compared=compared)


def is_explanation(check: str) -> bool:
    """Whether a cause explains a difference, and is not only the difference itself."""
    return check in _EXPLANATIONS


def mismatch_findings(mismatches: Iterable[Mismatch], features: Mapping[str, Feature]) -> list[Finding]:
    """One finding for each cause, in the order of their ranks."""
    ordered = sorted(mismatches, key=lambda each: (each.cause.rank, each.episode))
    findings = []
    for check, with_cause in groupby(ordered, lambda each: each.cause.check):
        by_episode = {id: list(own) for id, own in groupby(with_cause, lambda each: each.episode)}
        with_frames = check in _PER_EPISODE or len(by_episode) == 1
        for finding in fold(_episode_finding(own, features, with_frames) for own in by_episode.values()):
            measured = [each for id in finding.episodes for each in by_episode[id] if each.bad]
            findings.append(_add_figures(finding, measured, features) if measured else finding)
    return findings


def _episode_finding(
    mismatches: Sequence[Mismatch], features: Mapping[str, Feature], with_frames: bool
) -> Finding:
    """The finding for one cause in one episode. `mismatches` has one for each column that shows it."""
    first, kind = mismatches[0], _KINDS[mismatches[0].cause.check]
    names = join_names([short_name(each.column) for each in mismatches], 3)
    template = kind.template.replace("{feature}", names.replace("{", "{{").replace("}", "}}"))
    evidence = "; ".join(dict.fromkeys(each.cause.evidence for each in mismatches if each.cause.evidence))
    spans = [each.frames for each in mismatches if each.frames]
    fault = Fault(
        first.cause.check, "error", template, kind.remedy, first.column if first.column in features else None
    )
    return fault.at(
        [first.episode],
        evidence if len(evidence) <= _EVIDENCE_CHARACTERS else first.cause.evidence,
        (min(spans)[0], max(last for _, last in spans)) if spans and with_frames else None,
        first.path,
    )


def _add_figures(
    finding: Finding, mismatches: Sequence[Mismatch], features: Mapping[str, Feature]
) -> Finding:
    """Add the first bad frame, their number and the largest difference, to `details` if need be."""
    first = min(mismatches, key=lambda each: (each.episode, each.frames))
    worst = max(mismatches, key=lambda each: each.largest or 0)
    feature = features.get(worst.column)
    is_camera = feature is not None and feature.is_camera
    tallied = [each for each in mismatches if is_camera or each.column == first.column]
    bad, compared = sum(each.bad for each in tallied), sum(each.compared for each in tallied)
    figures = f"first at frame {(first.frames or (0,))[0]}"
    figures += "" if len(finding.episodes) == 1 else f" of episode {first.episode}"
    figures += f", in {bad:,} of {pluralize(compared, 'compared picture' if is_camera else 'frame')}"
    if worst.largest is not None:
        figures += f", by up to {number(worst.largest, 3)}{' in the mean' if is_camera else ''}"
    if feature and worst.dimension is not None:
        figures += f" ({feature.labels[worst.dimension]})"
        finding = replace(finding, feature=worst.column, dimension=worst.dimension)
    message = f"{finding.message[:-1]}{';' if ': ' in finding.message else ':'} {figures}."
    if len(message) > MESSAGE_CHARACTERS:
        return replace(finding, details=(f"It differs {figures}.", *finding.details), template="")
    return replace(finding, message=message, template="")
