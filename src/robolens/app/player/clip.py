"""What a player is given to show: sources of pictures and curves on one clock."""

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
    """One canvas. `open` is called on a worker thread, and the player closes what it gives.

    Attributes:
        key: Its name for screen readers, and its caption unless it has one.
    """

    key: str
    open: Callable[[], Pictures]
    caption: str = ""


@dataclass(frozen=True, eq=False)
class Curve:
    """One line. Those of a plot that share a label share a row of its legend.

    Attributes:
        values: `[frames]`, or fewer where it ends early.
        name: What it is of its joint, such as "state".
        colour: Its joint's position in the group.
        style: `residual` goes in a strip below, `other` is a second episode's, and the space between
            a `low` and a `high` is shaded.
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
class Band:
    """A finding as the player shows it.

    Attributes:
        frames: The first and last, or None where it is about the whole clip.
        joint: The label of the curves to put in front when it is chosen.
        plot: The title of their plot, where the label alone isn't enough.
    """

    label: str
    frames: tuple[int, int] | None = None
    message: str = ""
    severity: Severity = "warning"
    joint: str | None = None
    plot: str | None = None


@dataclass(frozen=True)
class Clip:
    """Everything on one timeline.

    Attributes:
        trim: The first and last frame kept. The others are shaded.
        serial: Stands for its pictures. `dataclasses.replace` keeps it, so that new curves or bands
            leave the playhead, the zoom and the cached pictures alone.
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
