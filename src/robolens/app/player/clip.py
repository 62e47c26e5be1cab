"""What a player shows: cameras, curves and findings on one timeline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

import numpy as np

from robolens.findings import Severity
from robolens.video.pictures import Pictures

Style = Literal["solid", "dashed", "residual", "other", "other_dashed", "low", "high"]


@dataclass(frozen=True)
class Camera:
    """One camera. `open` is called on a worker thread, and the player closes what it returns.

    Attributes:
        key: Its name for screen readers, and the default caption.
    """

    key: str
    open: Callable[[], Pictures]
    caption: str = ""


@dataclass(frozen=True, eq=False)
class Curve:
    """One line of a plot. Curves with the same label share a row of the legend.

    Attributes:
        values: `[frames]`, or fewer if it ends early.
        name: The heading of its column in the legend, such as "state".
        colour: The position of its joint in the group, which decides the colour.
        style: `residual` is drawn in a strip below the plot, and `other` is for a second episode. The
            area between a `low` and a `high` curve is shaded.
    """

    label: str
    values: np.ndarray
    name: str = ""
    colour: int = 0
    style: Style = "solid"


@dataclass(frozen=True)
class Plot:
    """Curves on one pair of axes."""

    title: str
    curves: tuple[Curve, ...]
    folded: bool = False


@dataclass(frozen=True)
class Region:
    """A box on a camera's picture.

    Attributes:
        edges: The left, top, right and bottom edge, from 0 to 1.
        camera: The key of the camera that has it at its band's frames.
        beside: The key of a camera that has it at every frame.
    """

    edges: tuple[float, float, float, float]
    camera: str
    beside: str | None = None


@dataclass(frozen=True)
class Band:
    """A finding, shown as a label and as a coloured range of the timeline.

    Attributes:
        frames: The first and last frame, or None if it is about the whole clip.
        joint: The label of the curves to highlight when it is clicked.
        plot: The title of their plot, if several plots have that label.
    """

    label: str
    frames: tuple[int, int] | None = None
    message: str = ""
    severity: Severity = "warning"
    joint: str | None = None
    plot: str | None = None
    region: Region | None = None


@dataclass(frozen=True)
class Clip:
    """Everything on one timeline.

    Attributes:
        trim: The first and last frame that are kept. The others are shaded.
        serial: Identifies its pictures. `dataclasses.replace` keeps it, so that new curves or bands do not
            reset the playhead, the zoom or the browser's cache.
    """

    frames: int
    fps: float
    cameras: tuple[Camera, ...] = ()
    plots: tuple[Plot, ...] = ()
    bands: tuple[Band, ...] = ()
    trim: tuple[int, int] | None = None
    serial: int = field(default_factory=count(1).__next__)

    @property
    def curves(self) -> list[Curve]:
        """The curves of all plots, in order."""
        return [curve for plot in self.plots for curve in plot.curves]
