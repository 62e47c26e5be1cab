"""The form of the Verify page, and the introduction that is shown until there is a result."""

from collections.abc import Callable
from typing import Any

import panel as pn
import param

from robolens import limits
from robolens.app.components import markup
from robolens.app.components.fields import Field, button
from robolens.app.options import Choice, Options
from robolens.errors import RobolensError
from robolens.files import as_float
from robolens.verification.conversion import DEFAULT_ATOL, DEFAULT_SAMPLES, parse_cameras

_PURPOSE = "Give the source that this dataset was converted from. A mismatch opens at its first frame."
_COMPARED = [
    ("Episodes", "An episode that is skipped, repeated or out of order"),
    ("Frames", "An episode with more or fewer rows than its source"),
    ("State, action", "An action that is not shifted, swapped joints, other units"),
    ("Task", "Another text than the source's"),
    ("Pictures", "Swapped cameras or colours, a flipped picture, a late video"),
]
_RECORDING_LAYOUT = """\
0001/metadata.json                the frames and the prompt
0001/lowdim/head/0000000000.npz   the joints of one frame
0001/rgb/CAMERA/0000000000.jpg    each camera's pictures
0002/…"""


class VerifyOptions(Options):
    """The source, and the options of `verify`. The comparison runs whenever there is a source."""

    source = param.String(label="Raw recording")
    demo_recording = param.Boolean(doc="Whether an empty `source` stands for the demo's recording.")
    more = param.Boolean(label="Options", doc="Whether the fields for the next five are unfolded.")
    array = param.String()
    action_shift = param.Integer(None)
    tolerance = param.String(f"{DEFAULT_ATOL:g}")
    samples = param.Integer(DEFAULT_SAMPLES, allow_None=True, label="Pictures a video")
    cameras = param.String()
    episode = param.Integer(
        None, doc="The id of the episode in the player. None takes the first in the table."
    )
    camera = Choice(doc="The source's camera in the player.")

    def arguments(self) -> dict[str, Any] | None:
        """The keyword arguments for `verify`. None if an option is wrong, which is then reported."""
        atol, shift, samples = as_float(self.tolerance), self.action_shift or 0, self.samples or 0
        wrong = {
            "tolerance": (atol is None or atol < 0) and "Give a number from 0 up, as in 1e-5.",
            "action_shift": not 0 <= shift <= limits.HORIZON and f"Give 0 to {limits.HORIZON:,} frames.",
            "samples": samples < 0 and "Give a number from 0 up.",
        }
        try:
            cameras = parse_cameras(filter(str.strip, self.cameras.split(",")))
        except RobolensError as error:
            wrong["cameras"] = str(error)
        if errors := {name: text for name, text in wrong.items() if text}:
            self.param.update(errors=self.errors | errors)
            return None
        return {
            "array": self.array.strip() or None,
            "action_shift": self.action_shift,
            "atol": atol,
            "check_videos": bool(samples),
            "num_video_samples": samples or 1,
            "cameras": cameras,
        }


class VerifyForm(pn.viewable.Viewer):
    """The path of the source, and the options. The button, or Enter in the path's box, calls `submit`."""

    def __init__(self, options: VerifyOptions, submit: Callable[[], None]) -> None:
        super().__init__()
        option, narrow, beside = options.param, {"width": 130}, {"margin": (20, 0, 0, 0)}
        where = "The folder that holds 0001, 0002, …, or a source in another format"
        self.source = Field(option.source, placeholder=where)
        self.source.widget.param.watch(lambda event: submit(), "enter_pressed")
        self.button = button("Verify", submit, color="primary", width=88, **beside)
        more = markup.row(
            Field(option.array, placeholder="Default", layout=narrow),
            Field(option.action_shift, placeholder="Default", layout=narrow),
            Field(option.tolerance, layout=narrow),
            Field(option.samples, layout=narrow),
            Field(
                option.cameras, placeholder="All, by name. Or as in: head=observation.images.top, left_wrist"
            ),
            gap=8,
            visible=pn.bind(
                lambda more, errors: more or bool(errors.keys() - {"source"}), option.more, option.errors
            ),
        )
        toggle = pn.widgets.Toggle.from_param(option.more, **beside)
        self._layout = markup.column(markup.row(self.source, toggle, self.button, gap=8), more, gap=8)

    def __panel__(self) -> pn.Column:
        return self._layout


def introduction_html(command: str, link: str) -> str:
    """What is compared, and what a raw recording looks like. `link` is HTML that follows the first line."""
    compared = markup.table(["Check", "Finds"], _COMPARED)
    return (
        f'<p><span class="muted">{_PURPOSE}</span> {link}</p><div class="beside">'
        f"<section>{markup.heading('What is compared')}{compared}</section>"
        f"<section>{markup.heading('What a raw recording holds')}<pre>{_RECORDING_LAYOUT}</pre>"
        f"{markup.heading('The same from a terminal')}{markup.command(command)}</section></div>"
    )
