"""From the signals' evidence to each episode's score, and to its reasons in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robolens.findings import Finding
from robolens.ranking.evidence import Clue, Evidence
from robolens.ranking.joints import Joints
from robolens.ranking.result import FLAGGED_AT, LABELS

NOTED_AT = 0.75
_MOST_REASONS = 4
CHECKS = tuple(LABELS)


@dataclass(frozen=True)
class _Kind:
    """`weight` is the score gained each time the size doubles past the line: less, the vaguer the signal.

    `explains` has the signals that this fault sets off besides its own.
    """

    weight: float
    remedy: str
    explains: str = ""


_SYMPTOMS = (
    "chatter spike jitter limit stuck jump lag offset zero idle_start idle_end too_short residual path"
)
_UPSET = ("limit", "stuck", "residual")

# A cause stands before what it explains.
_KINDS = {
    "non_finite": _Kind(1, "Drop the episode, or trim those frames away."),
    "duplicate": _Kind(1, "Keep one of the two."),
    "sign_flip": _Kind(1, "Keep the quaternion's sign continuous."),
    "wrap": _Kind(1, "Unwrap the angle, or drop the episode.", f"units {_SYMPTOMS}"),
    "swapped": _Kind(1, "Put the columns back in order, or drop the episode.", f"units {_SYMPTOMS}"),
    "units": _Kind(1, "Convert the episode, or drop it.", _SYMPTOMS),
    "copied": _Kind(
        1, "Drop the episode: it teaches a policy to stay put.", "lag jump jitter stuck residual"
    ),
    "idle_start": _Kind(0.7, "Trim the start.", "too_long limit"),
    "idle_end": _Kind(0.7, "Trim the end.", "too_long limit"),
    "pause": _Kind(0.7, "Drop the episode unless the task calls for waiting.", "too_long limit"),
    "too_short": _Kind(0.7, "Drop the episode if the task is not done.", "path"),
    "too_long": _Kind(
        0.7, "Look for retries and pauses, and trim or drop it.", "lag stuck limit residual path"
    ),
    "chatter": _Kind(1, "Drop the episode if the grasp fails.", "spike jitter jump stuck residual path"),
    "spike": _Kind(1, "Repair the frames, or drop the episode.", "jump residual path"),
    "jitter": _Kind(1, "Smooth the episode, or drop it.", "jump residual"),
    "jump": _Kind(1, "Drop the episode, or trim it to one side of the jump."),
    "lag": _Kind(1, "Shift the action into step, or drop the episode.", "stuck residual"),
    "limit": _Kind(0.7, "Drop the episode if the limit spoils the motion.", "stuck jump residual path"),
    "stuck": _Kind(1, "Drop the episode, and look at the joint and its sensor.", "jump offset residual path"),
    "offset": _Kind(1, "Check that session's calibration.", "zero residual path"),
    "zero": _Kind(0.7, "Check that session's calibration.", "path"),
    "residual": _Kind(0.5, "Look for a collision or an overload.", "path"),
    "path": _Kind(0.4, "Watch it: it may be a failure, another task, or welcome variety."),
}
_LARGEST = 1000  # sizes past this say nothing more


def scores_of(evidence: Sequence[Evidence], count: int) -> np.ndarray:
    """`[episodes, CHECKS]`. Up to the line a score is the size itself, and beyond it grows with its log."""
    scores = np.zeros((count, len(CHECKS)))
    for each in sorted(evidence, key=lambda each: each.renames):
        column = scores[:, CHECKS.index(each.check)]
        if each.renames:
            own = scores[:, [CHECKS.index(check) for check in each.renames]].max(axis=1) * (each.sizes > 0)
        else:
            own = _score(each)
        np.maximum(column, own, out=column)
    # Rounded, so that the last digits of a dataset's units decide no order.
    return scores.round(4)


def reasons_for(at: int, scores: np.ndarray, evidence: Sequence[Evidence]) -> list[tuple[str, float, Clue]]:
    """One episode's checks, scores and clues, from its row of `scores`. Mere consequences are left out."""
    raised = {CHECKS[column]: float(scores[column]) for column in np.flatnonzero(scores >= NOTED_AT)}
    clues = {
        check: max((each for each in evidence if each.check == check), key=lambda each: each.sizes[at]).clue(
            at
        )
        for check in raised
    }
    for cause in sorted(raised, key=list(_KINDS).index):
        for effect in [each for each in raised if each != cause and cause in raised]:
            if _explains(cause, effect, raised, clues):
                raised[cause] = max(raised[cause], raised.pop(effect))
    return [
        (check, raised[check], clues[check])
        for check in sorted(raised, key=lambda c: -raised[c])[:_MOST_REASONS]
    ]


def finding(check: str, score: float, clue: Clue, episode: int, length: int, joints: Joints) -> Finding:
    feature, dimension = (None, None) if clue.curve is None else joints.columns.places[clue.curve]
    first, last = (min(max(int(each), 0), length - 1) for each in clue.frames)
    return Finding(
        check,
        "warning" if score >= FLAGGED_AT else "note",
        clue.text[0].upper() + clue.text[1:],
        episode=episode,
        frames=(first, last),
        feature=feature,
        dimension=dimension,
        remedy=_KINDS[check].remedy,
    )


def _score(evidence: Evidence) -> np.ndarray:
    sizes = np.nan_to_num(evidence.sizes.astype(float), posinf=_LARGEST)
    if evidence.check != "non_finite":  # approach the ceiling, so that gross faults still have an order
        sizes = np.where(sizes > 1, 1 + (sizes - 1) / (1 + (sizes - 1) / _LARGEST), sizes)
    return np.where(sizes > 1, 1 + _KINDS[evidence.check].weight * np.log2(np.maximum(sizes, 1)), sizes)


def _explains(cause: str, effect: str, scores: dict[str, float], clues: dict[str, Clue]) -> bool:
    """Whether `cause` is sure enough, and in the right place, to account for `effect`."""
    if scores[cause] < min(FLAGGED_AT, scores[effect]) or scores[cause] < scores[effect] / 3:
        return False
    one, other = clues[cause], clues[effect]
    if one.far_reaching and effect in _UPSET:
        return bool(abs(other.frames[1] - one.frames[0]) > 2)  # unless it is the release of a stuck arm
    if effect not in _KINDS[cause].explains.split():
        return False
    shared = min(one.frames[1], other.frames[1]) - max(one.frames[0], other.frames[0])
    return bool(shared >= (0.25 * (other.frames[1] - other.frames[0]) if one.curve is None else -2))
