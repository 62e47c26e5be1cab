"""The player with an episode of each side."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import param

from robolens.app.components import markup
from robolens.app.components.fields import Field
from robolens.app.pages.compare.options import CompareOptions
from robolens.app.pages.review.plot_groups import (
    EpisodeCurves,
    build_plots,
    find_joint,
    group_joints,
    plotted_keys,
)
from robolens.app.player import Camera, Clip, Player
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.cameras import camera_name
from robolens.datasets.derived import Concatenation
from robolens.embodiments.model import Dimension
from robolens.video.pictures import ChosenPictures, Pictures

if TYPE_CHECKING:
    from robolens.comparison.result import Pair, Side

_HEIGHT = "max(440px, calc(var(--rl-view-height, 760px) - 210px))"
_NAME_CHARACTERS = 14


class PairPlayer(View):
    """The two start together, and play at their own speeds.

    Attributes:
        controls: The boxes for the two ids, which the page places.
    """

    options_class = CompareOptions
    options: CompareOptions

    pair: "Pair | None" = param.Parameter(doc="None while the player is not shown.")  # type: ignore[assignment]
    focus = param.Parameter(doc="The feature and dimension to highlight, or None.")

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.player, self._loading = Player(sizing_mode="stretch_width"), self.job("Reading the episodes")
        self.player.styles = {"height": _HEIGHT}
        self._fields = {
            name: Field(self.options.param[name], show_label=False, layout={"width": 90})
            for name in ("episode", "other_episode")
        }
        label = markup.html(markup.muted("Episodes"), sizing_mode=None, align="center")
        self.controls = markup.row(label, *self._fields.values(), gap=8, sizing_mode=None)
        self._layout = markup.column(self.alert, self.status(self._loading), self.player)
        self.follow(self._load)

    def close(self) -> None:
        self.player.close()
        super().close()

    @param.depends("pair", "focus", "options.episode", "options.other_episode")
    def _load(self) -> None:
        self._layout.visible = self.controls.visible = self.pair is not None
        self._loading.clear()
        if self.pair is None:
            self.player.load(None)
            return
        ids = [self._episode("episode", self.pair.first), self._episode("other_episode", self.pair.other)]
        self._loading.start(partial(pair_clip, self.pair, ids, self.focus), then=self._play)

    def _episode(self, option: str, side: "Side") -> int:
        self._fields[option].widget.placeholder, chosen = str(side.episode), getattr(self.options, option)
        is_wrong = chosen is not None and chosen not in side.dataset.episodes
        self.options.report(option, f"{chosen} is no kept episode of {side.name}." * is_wrong)
        return side.episode if chosen is None or is_wrong else chosen

    def _play(self, loaded: tuple[Clip, tuple[str, str] | None]) -> None:
        self.player.load(loaded[0])
        self.player.go_to(0, front=loaded[1])


def pair_clip(pair: "Pair", ids: list[int], focus: Dimension | None) -> tuple[Clip, tuple[str, str] | None]:
    """On the clock of the first side, and the plot and the joint of `focus`."""
    sides, first = (pair.first, pair.other), pair.first.dataset
    steps = [side.dataset.fps / first.fps for side in sides]
    frames = [
        np.arange(0, side.dataset.episodes[id].length, step).astype(int)
        for side, id, step in zip(sides, ids, steps, strict=True)
    ]

    def pictures(at: int, key: str) -> Pictures:
        return ChosenPictures(sides[at].dataset.pictures(ids[at], key), frames[at].tolist())

    cameras = tuple(
        Camera(
            f"{key} of {side.name}",
            partial(pictures, at, key),
            f"{camera_name(key)} · {side.name} · {ids[at]}",
        )
        for key in first.cameras
        for at, side in enumerate(sides)
    )
    both, groups = Concatenation([first, pair.other.dataset]), group_joints(first, pair.embodiment)
    keys = plotted_keys(groups)
    joined = len(first.episodes) + list(pair.other.dataset.episodes).index(ids[1])
    other_rows = {key: values[frames[1]] for key, values in both.read(joined, keys).items()}
    curves = EpisodeCurves(first.read(ids[0], keys), other_rows, pair.other.name[:_NAME_CHARACTERS])
    front = find_joint(groups, focus)
    plots = [
        replace(plot, curves=tuple(each for each in plot.curves if each.style != "residual"))
        for plot in build_plots(groups, curves, keep_open=front[:1] if front else ())
    ]
    return Clip(max(map(len, frames)), first.fps, cameras, tuple(plots)), front
