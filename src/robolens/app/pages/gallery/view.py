"""The Gallery page's view."""

from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.fields import Field, button, buttons_field
from robolens.app.components.markup import FILL
from robolens.app.pages.gallery.moment_slider import MomentSlider
from robolens.app.pages.gallery.options import GalleryOptions
from robolens.app.pages.gallery.overlay import Inputs, OverlayView
from robolens.app.pages.gallery.wall import GalleryWall
from robolens.app.pages.review.options import LIKENESS, QUEUE_OPTIONS
from robolens.app.pages.review.queue_view import QueueView
from robolens.app.session import Session
from robolens.datasets.cameras import camera_name
from robolens.errors import RobolensError
from robolens.ranking.sessions.change import VIEW_CHANGE, sessions_of
from robolens.report.contact_sheet import OVERLAY_WIDTH
from robolens.report.thumbnails import Thumbnails
from robolens.video.sampling import frame_at

if TYPE_CHECKING:
    from robolens.datasets.features import Feature

_FIRST_ROWS = 96  # sent before the browser has said how many fit
_TILE_WIDTHS = {"small": 116, "medium": 164, "large": 290}
_PICTURE_WIDTHS = {"small": 240, "medium": 320, "large": 640}  # enough for two pixels to a CSS pixel
_CONTROLS_HEIGHT = "76px"


class GalleryView(QueueView):
    """Every episode as a picture, in the order of Review's queue."""

    options_class = GalleryOptions
    options: GalleryOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._pass, self._rows = session.pictures, slice(0, _FIRST_ROWS)
        self._filters.lay_out_in_a_row()
        self._camera = Field(self.options.param.camera, show_label=False, layout={"width": 150})
        self.wall = GalleryWall(
            self._run_command, self._show_rows, self._thumbnails, controls=self._controls(), **FILL
        )
        self._overlay = self.subview(OverlayView, self._overlay_inputs)
        self._layout = pn.Column(
            *(*self._notices, self.wall, self._overlay, *self._footer),
            styles={"height": "var(--rl-view-height, 760px)", "min-height": "min-content", "gap": "6px"},
            **FILL,
        )
        self._start()
        self.follow(self._show_queue)

    def close(self) -> None:
        self.wall.on_last_view_closed()
        super().close()

    def _controls(self) -> pn.Column:
        options = self.options
        slider = MomentSlider(options, align="center", styles={"flex": "1 1 120px", "max-width": "320px"})
        first, last = (
            button(label, partial(options.param.update, moment=moment), color="light")
            for label, moment in (("First", 0.0), ("Last", 1.0))
        )
        pictures = markup.row(
            *(self._camera, first, slider, last, pn.Spacer(sizing_mode="stretch_width")),
            *(buttons_field(options.param[name], show_label=False) for name in ("size", "show")),
            gap=8,
        )
        return markup.column(self._filters, pictures, gap=6)

    @property
    def _source(self) -> str:
        """It changes with the pictures that an episode and a frame stand for."""
        return f"{self._dataset_serial} {self._pass.may_download_videos} {self.options.camera}"

    def _reset(self) -> None:
        super()._reset()
        self._commands.start_from_top = False
        self.wall.param.update(table=self._command_state, selection=[])

    def _thumbnails(self, source: str, width: int) -> Thumbnails | None:
        session, camera = self.session, self.options.camera
        if source != self._source or session.disk.is_outdated or camera not in session.dataset.cameras:
            return None
        return Thumbnails(
            session.disk.latest, camera, width, self._pass.may_download_videos, not session.read_only
        )

    def _overlay_inputs(self) -> Inputs | None:
        """Pictures from before and after the camera moved do not line up, so it takes the larger group."""
        options, ranking = self.options, self.session.ranking.value
        thumbnails = self._thumbnails(self._source, OVERLAY_WIDTH)
        if not (options.show == "overlay" and len(self._table) and thumbnails):
            return None
        ids = sorted(self._table.ids.tolist())
        moves = [
            change
            for change in (ranking.changes if ranking else ())
            if (change.finding.check, change.finding.feature) == (VIEW_CHANGE, options.camera)
        ]
        return thumbnails, max(sessions_of(ids, moves), key=len), len(ids), options.moment

    def _carry_out(self, name: str, arguments: dict[str, Any]) -> None:
        if name == "play":
            self.session.go_to(arguments["episode"], arguments["frame"], keeps_queue=True)
        elif name == "play_reason":
            self.session.go_to(arguments["episode"], keeps_queue=True)
            for label, finding in self._table.findings.of_episode(arguments["episode"]):
                if label == arguments["reason"]:
                    self.session.go_to_finding(arguments["episode"], finding, keeps_queue=True)
        elif name == "select_between":
            low, high = sorted(arguments["positions"])
            self._table.select(self._table.ids[max(low, 0) : high + 1].tolist(), True)
        elif name == "sort_by_likeness":
            self._sort_by_likeness(arguments["episode"])
        else:
            super()._carry_out(name, arguments)

    def _sort_by_likeness(self, episode: int) -> None:
        ranking, camera, moment = self.session.ranking.value, self.options.camera, self.options.moment
        if not (ranking and ranking.pictures):
            raise RobolensError("Episodes can be sorted by likeness once their pictures have been looked at.")
        if not len(ranking.pictures.distances_from(episode, camera, moment)[0]):
            raise RobolensError(f"Episode {episode} has no picture from {camera_name(camera)} to compare.")
        self.queue.param.update(
            order=LIKENESS, reverse=False, like=episode, like_camera=camera, like_moment=moment
        )

    def _show_rows(self, first: int, last: int) -> None:
        self._rows = slice(first, last + 1)
        self._call(self._show_queue)

    @param.depends(
        "session.episode",
        "_pass.may_download_videos",
        *(f"options.{name}" for name in GalleryOptions.names()),
    )
    def _show_queue(self) -> None:
        if not self._is_ready:
            return
        session, table, options, dataset = self.session, self._table, self.options, self._table.dataset
        options.offer("camera", {camera_name(key): key for key in dataset.cameras} or {"No camera": None})
        self._camera.visible = len(dataset.cameras) > 1 or "camera" in options.errors
        is_sorted = not (session.ranking.running and self.queue.order != "episode")  # or all tiles would move
        described = table.describe_rows(self._rows if is_sorted else slice(0, 0))
        for row in described["rows"]:
            length = dataset.episodes[row["episode"]].length
            row |= {
                "length": length,
                "frame": frame_at(options.moment, length),
                "regions": self._regions(row["episode"]),
            }
        shows_tiles = options.show == "tiles" or not (len(table) and options.camera)  # they say why
        self.wall.styles = {"flex": "1 0 400px" if shows_tiles else f"0 0 {_CONTROLS_HEIGHT}"}
        self.wall.selection = sorted(table.selection)
        self.wall.table = (
            described
            | self._command_state
            | {
                "total": len(table) if is_sorted else 0,
                "isSorted": is_sorted,
                "arrangement": ascii(
                    [
                        session.selected,
                        id(table.ranking),
                        *(getattr(self.queue, name) for name in QUEUE_OPTIONS),
                    ]
                ),
                "position": table.position(session.episode),
                "source": self._source if options.camera else None,
                "aspect": _aspect(dataset.features.get(options.camera)),
                "tileWidth": _TILE_WIDTHS[options.size],
                "pictureWidth": _PICTURE_WIDTHS[options.size],
                "showsTiles": shows_tiles,
                "takesVerdicts": dataset.has_episodes and not session.read_only,
                "canUndo": self._writer.can_undo,
            }
        )
        self.wall.decode_first_screen()
        self._overlay.refresh()

    def _regions(self, episode: int) -> list[list[Any]]:
        """The frame and the region of each reason that this camera shows."""
        findings = (each for _, each in self._table.findings.of_episode(episode))
        return [
            [f.frames[0], f.region]
            for f in findings
            if f.region and f.frames and f.feature == self.options.camera
        ]

    def _send_reply(self) -> None:
        self.wall.table = self.wall.table | self._command_state


def _aspect(camera: "Feature | None") -> float:
    """Width over height, as declared. The channels may come first or last."""
    height, width, *_ = (*(size for size in (camera.shape if camera else ()) if size > 4), 0, 0)
    return min(max(width / height, 0.75), 2.4) if width else 4 / 3
