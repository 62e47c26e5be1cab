"""The form of the Verify page, and the introduction that is shown until there is a result."""

from collections.abc import Callable
from typing import Any

import panel as pn

from robolens import limits
from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.errors import RobolensError
from robolens.files import as_float
from robolens.verification.conversion import DEFAULT_ATOL, DEFAULT_SAMPLES, parse_cameras

_ROW = FILL | {"styles": {"gap": "8px", "align-items": "end"}}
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


class VerifyForm(pn.viewable.Viewer):
    """The path of the source, and the options. The button, or Enter in the path's box, calls `submit`."""

    def __init__(self, submit: Callable[[], None]) -> None:
        super().__init__()
        widgets = pn.widgets
        self.folder = widgets.TextInput(
            label="Raw recording",
            placeholder="The folder that holds 0001, 0002, …, or a source in another format",
            **FILL,
        )
        narrow: dict[str, Any] = {"margin": 0, "width": 124}
        self.array = widgets.TextInput(label="Array", placeholder="Default", **narrow)
        self.shift = widgets.IntInput(
            label="Action shift", value=None, placeholder="Default", start=0, end=limits.HORIZON, **narrow
        )
        self.atol = widgets.TextInput(label="Tolerance", value=f"{DEFAULT_ATOL:g}", **narrow)
        self.samples = widgets.IntInput(label="Pictures a video", value=DEFAULT_SAMPLES, start=0, **narrow)
        self.cameras = widgets.TextInput(
            label="Cameras",
            placeholder="All, by name. Or as in: head=observation.images.top, left_wrist",
            **FILL,
        )
        toggle = widgets.Toggle(label="Options", margin=0, align="end")
        self.button = widgets.Button(label="Verify", color="primary", margin=0, width=88, align="end")
        options = pn.Row(self.array, self.shift, self.atol, self.samples, self.cameras, visible=False, **_ROW)
        toggle.link(options, value="visible")
        self.button.on_click(lambda event: submit())
        self.folder.param.watch(lambda event: submit(), "enter_pressed")
        self._layout = pn.Column(
            pn.Row(self.folder, toggle, self.button, **_ROW),
            options,
            **_ROW | {"styles": {"gap": "8px"}},
        )

    def __panel__(self) -> pn.Column:
        return self._layout

    def options(self) -> dict[str, Any]:
        """The keyword arguments for `verify`."""
        if (atol := as_float(self.atol.value)) is None:
            raise RobolensError(f"The tolerance {self.atol.value!r} is not a number. Write it as in 1e-5.")
        return {
            "array": (self.array.value or "").strip() or None,
            "action_shift": self.shift.value,
            "atol": atol,
            "check_videos": bool(self.samples.value),
            "num_video_samples": self.samples.value or 1,
            "cameras": parse_cameras(filter(str.strip, (self.cameras.value or "").split(","))),
        }


def introduction_html(command: str, link: str) -> str:
    """What is compared, and what a raw recording looks like. `link` is HTML that follows the first line."""
    compared = markup.table(["Check", "Finds"], _COMPARED)
    return (
        f'<p><span class="muted">{_PURPOSE}</span> {link}</p><div class="beside">'
        f"<section>{markup.heading('What is compared')}{compared}</section>"
        f"<section>{markup.heading('What a raw recording holds')}<pre>{_RECORDING_LAYOUT}</pre>"
        f"{markup.heading('The same from a terminal')}{markup.command(command)}</section></div>"
    )
