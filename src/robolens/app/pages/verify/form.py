"""Where the recording is, and how it is laid out."""

from collections.abc import Callable
from typing import Any

import panel as pn

from robolens import limits
from robolens.app.components.markup import FILL
from robolens.errors import RobolensError
from robolens.files import as_float
from robolens.verification.conversion import Conversion, parse_cameras

_ROW = FILL | {"styles": {"gap": "8px", "align-items": "end"}}


class VerifyForm(pn.viewable.Viewer):
    """Calls `submit` when the button is pressed, or Enter in the folder's box."""

    def __init__(self, submit: Callable[[], None]) -> None:
        super().__init__()
        usual, widgets = Conversion(), pn.widgets
        self.folder = widgets.TextInput(
            label="Raw recording",
            placeholder="The folder that holds 0001, 0002, …",
            **FILL,
        )
        narrow: dict[str, Any] = {"margin": 0, "width": 124}
        self.array = widgets.TextInput(label="Array", value=usual.array, **narrow)
        self.shift = widgets.IntInput(
            label="Action shift", value=usual.action_shift, start=0, end=limits.HORIZON, **narrow
        )
        self.atol = widgets.TextInput(label="Tolerance", value=f"{usual.atol:g}", **narrow)
        self.samples = widgets.IntInput(label="Pictures a video", value=usual.samples, start=0, **narrow)
        self.cameras = widgets.TextInput(
            label="Cameras",
            placeholder="All, by name. Or as in: head=observation.images.top, left_wrist",
            **FILL,
        )
        more = widgets.Toggle(label="Options", margin=0, align="end")
        self.button = widgets.Button(label="Verify", color="primary", margin=0, width=88, align="end")
        options = pn.Row(self.array, self.shift, self.atol, self.samples, self.cameras, visible=False, **_ROW)
        more.link(options, value="visible")
        self.button.on_click(lambda event: submit())
        self.folder.param.watch(lambda event: submit(), "enter_pressed")
        self._layout = pn.Column(
            pn.Row(self.folder, more, self.button, **_ROW),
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
            "array": (self.array.value or "").strip(),
            "action_shift": self.shift.value or 0,
            "atol": atol,
            "check_videos": bool(self.samples.value),
            "num_video_samples": self.samples.value or 1,
            "cameras": parse_cameras(filter(str.strip, (self.cameras.value or "").split(","))),
        }
