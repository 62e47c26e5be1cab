"""The causes that verify can name, in the order in which it names them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """How a cause is reported.

    Attributes:
        label: A few words for a table.
        likely: Whether it is inferred from the difference, and not just the difference itself.
        varies: Whether its details may differ between episodes though the fault is the same.
        local: Whether it tends to strike single episodes, so that a few are each worth a finding.
    """

    label: str
    remedy: str
    likely: bool = True
    varies: bool = False
    local: bool = False


def _plain(label: str, remedy: str) -> Kind:
    return Kind(label, remedy, likely=False, varies=True, local=True)


KINDS = {
    "state_action_swapped": Kind("swapped", "Exchange the two in the converter."),
    "state_shifted": Kind("shifted", "Write frame t of the recording as the state of row t."),
    "action_not_shifted": Kind(
        "not shifted", "Shift the action in the converter. If this is meant, give --action-shift 0."
    ),
    "action_shifted_twice": Kind(
        "shifted twice", "Shift the action only once. If this is meant, give --action-shift."
    ),
    "action_shifted": Kind("shifted", "Mend the shift. If this is meant, give --action-shift."),
    "action_is_delta": Kind("deltas", "Write positions; a trainer takes the differences itself."),
    "joints_permuted": Kind("joints permuted", "Keep the recording's order of joints.", varies=True),
    "degrees_for_radians": Kind("degrees", "Keep the recording's units.", varies=True),
    "radians_for_degrees": Kind("radians", "Keep the recording's units.", varies=True),
    "sign_flipped": Kind("sign flipped", "Keep the recording's signs.", varies=True),
    "frames_dropped": Kind("frames dropped", "Convert every frame once, in order.", varies=True, local=True),
    "values_rounded": Kind("rounded", "Store float32 or better. If this is meant, give a larger --atol."),
    "values_rescaled": Kind("rescaled", "Convert the values as recorded.", varies=True),
    "cameras_swapped": Kind(
        "cameras swapped", "Mend the converter's map from folders to cameras.", varies=True
    ),
    "red_blue_swapped": Kind(
        "red and blue swapped", "OpenCV reads BGR: turn its pictures to RGB, once, before encoding."
    ),
    "picture_flipped": Kind("flipped", "Encode the pictures as they were recorded."),
    "picture_rotated": Kind("rotated", "Encode the pictures as they were recorded."),
    "picture_resized": Kind("resized", "Encode the pictures at their recorded size."),
    "video_early": Kind("video early", "Encode picture t for row t; in v3.0, check from_timestamp too."),
    "video_late": Kind("video late", "Encode picture t for row t; in v3.0, check from_timestamp too."),
    "video_frozen": Kind("frozen", "See that the converter reads a new picture for each row."),
    "width_mismatch": _plain("other width", "Name the right ones with --array, --state-key, --action-key."),
    "frame_count": _plain("other count", "Convert every frame but those that have no action."),
    "values_differ": _plain("differs", "Convert it again, and see that the recording is the same one."),
    "task_missing": _plain("no task", "Write a task_index for each row, and its text among the tasks."),
    "task_mismatch": _plain("other task", "Take the task's text from the recording's metadata.json."),
    "picture_size": _plain("other size", "Encode the pictures at their recorded size."),
    "picture_differs": _plain("differs", "Encode the video again from this episode, at a better quality."),
    "missing_picture": _plain("missing", "Encode or copy the video again; `robolens check` says more."),
    "picture_differs_in_part": _plain(
        "differs in part", "Look at it in the Verify view: it may be another take's."
    ),
}


@dataclass(frozen=True)
class Cause:
    """One of `KINDS`, and what was seen, as a clause."""

    check: str
    why: str = ""

    @property
    def kind(self) -> Kind:
        return KINDS[self.check]
