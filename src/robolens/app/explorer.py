"""The whole explorer: its tabs, its side bar, its pages, and the address that holds its position."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, ClassVar
from urllib.parse import urlencode

import panel as pn
import param
from panel.custom import JSComponent

from robolens.app.catalog import DatasetCatalog
from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.jobs import describe_error
from robolens.app.pages import Page, find_page
from robolens.app.session import Session
from robolens.app.side_bar import SideBar
from robolens.app.theme import css
from robolens.app.view import View
from robolens.embodiments.gr00t.tags import TAGS, find_tag
from robolens.embodiments.inference import INFERRED
from robolens.errors import RobolensError, unknown
from robolens.files import as_int
from robolens.registry import built_in

_ADDRESS_PARAMETERS = (
    "dataset",
    "embodiment",
    "state_key",
    "action_key",
    "horizon",
    "view",
    "episode",
    "frame",
)


class TopBar(JSComponent):
    """The bar with the tabs. With `owns_page`, it also updates the address and switches the theme."""

    tabs = param.Dict(doc="Each page's label, by its name.")
    view = param.String()
    query = param.String()
    history_query = param.Dict(doc="The query that the browser's Back or Forward button last led to.")
    side_bar = param.Boolean(default=True)
    read_only = param.Boolean()
    owns_page = param.Boolean()

    _rename: ClassVar[dict[str, str | None]] = {"history_query": None}
    _esm = files(__package__).joinpath("top_bar.js").read_text(encoding="utf-8")
    _stylesheets: ClassVar[list[str]] = [css("top_bar")]

    def _handle_msg(self, data: Any) -> None:
        self.history_query = None  # so that the same query triggers twice
        self.history_query = {str(key): str(value) for key, value in data.items()}


class Explorer(View):
    """The explorer for one session. A page is built when it is first shown.

    With `owns_page`, it fills the window and keeps the browser's address up to date.
    """

    def __init__(self, session: Session, catalog: DatasetCatalog, *, owns_page: bool = False) -> None:
        super().__init__(session)
        self._catalog = catalog
        self._views: dict[str, View] = {}
        self._bar = TopBar(
            tabs={page.name: page.label for page in built_in(Page)},
            read_only=session.read_only,
            owns_page=owns_page,
            styles={"flex": "none"},
            **FILL,
        )
        self._slots = {page.name: markup.column(visible=False) for page in built_in(Page)}
        scrolling = {"height": "calc(100vh - 44px)" if owns_page else "792px", "overflow": "auto"}
        scrolling |= {"padding": "16px", "scrollbar-width": "thin"}
        side = pn.Column(
            SideBar(session, catalog),
            width=232,
            margin=0,
            styles=scrolling | {"flex": "none", "background": "var(--rl-surface)"},
        )
        self.watch(lambda: setattr(side, "visible", self._bar.side_bar), "side_bar", of=self._bar)
        self._embodiment_error = markup.html(visible=False)
        for banner in (self.alert, self._embodiment_error):
            banner.margin = (0, 0, 12, 0)
        banners = (self.notice_banner(), self.alert, self._embodiment_error)
        main = pn.Column(*banners, *self._slots.values(), styles=scrolling, **FILL)
        self._layout = markup.column(self._bar, markup.row(side, main))
        self.watch(lambda: catalog.share(session.dataset), "dataset")
        self.watch(self._make_room_for_notice, "notice")
        self.watch(self._show_view, "view")
        self.watch(self._prefill_page, "finding_to_fix")
        self.watch(self._update_address, *_ADDRESS_PARAMETERS)
        self.watch(self.show_message, *_ADDRESS_PARAMETERS[:-2])
        self.watch(self._show_embodiment_error, "error", of=session.resolved_embodiment)
        self.watch(lambda: setattr(session, "view", self._bar.view), "view", of=self._bar)
        self.watch(self._on_history_move, "history_query", of=self._bar)
        for show in (
            self._show_view,
            self._update_address,
            self._show_embodiment_error,
            self._make_room_for_notice,
        ):
            show()

    def _cell_content(self) -> list[pn.viewable.Viewable]:
        return [self._layout]

    def _show_view(self) -> None:
        shown = self._bar.view = self.session.view
        if not self._bar.owns_page:
            self._bar.side_bar = shown != "review"  # a cell is narrow for the player
        for name, view in self._views.items():
            if name != shown:
                view.active = False
        self.session.reload_verdicts()
        if shown in self._views:
            self._views[shown].active = True
        else:
            try:
                self._views[shown] = find_page(shown).view(self.session, in_explorer=True)
                self._slots[shown].objects = [self._views[shown]]
            except Exception as error:
                self._slots[shown].objects = [markup.html(markup.message(describe_error(error)))]
        for name, slot in self._slots.items():
            slot.visible = name == shown

    def _prefill_page(self) -> None:
        if finding := self.session.finding_to_fix:
            self.session.finding_to_fix = None  # so that the same button works again
            self._views[self.session.view].prefill(finding)

    def _make_room_for_notice(self) -> None:
        """Make the pages shorter by the notice's height, and dim them while their files are outdated."""
        styles = {"opacity": "0.45" if self.session.disk.is_outdated else "1"}  # Bokeh never removes a style
        if self._bar.owns_page:
            styles["--rl-view-height"] = f"calc(100vh - 76px - {45 if self.session.notice else 0}px)"
        for slot in self._slots.values():
            slot.styles = styles

    def _on_history_move(self) -> None:
        if self._bar.history_query:
            with param.parameterized.batch_call_watchers(self.session):
                go_to_address(self.session, self._bar.history_query)

    def _update_address(self) -> None:
        self._bar.query = address_query(self.session, self._catalog)

    def _show_embodiment_error(self) -> None:
        error = self.session.resolved_embodiment.error
        markup.set_html(self._embodiment_error, markup.message(error) if error else "")


def address_query(session: Session, catalog: DatasetCatalog) -> str:
    """The query string that leads to the session's position. Default values are left out."""
    name = catalog.name_of(session.dataset)
    playing = session.view == "review" and session.episode is not None
    position = {
        "dataset": None if name == catalog.default_name else name,
        "embodiment": session.embodiment if _is_tag(session.embodiment) else None,
        "state_key": session.state_key,
        "action_key": session.action_key,
        "horizon": session.horizon,
        "view": None if playing or session.view == "overview" else session.view,
        "episode": session.episode if playing else None,
        "frame": session.frame if playing else None,
    }
    return urlencode({key: value for key, value in position.items() if value is not None}, safe="/")


def parse_embodiment_options(query: Mapping[str, str]) -> dict[str, Any]:
    """The embodiment options in a query. It can name a tag, but never a file, which may hold code."""
    options: dict[str, Any] = {key: query[key] for key in ("state_key", "action_key") if key in query}
    if "embodiment" in query:
        if not _is_tag(query["embodiment"]):
            raise unknown("embodiment tag", query["embodiment"], [*TAGS, INFERRED])
        options["embodiment"] = query["embodiment"]
    if "horizon" in query:
        options["horizon"] = _parse_whole_number(query, "horizon")
    return options


def go_to_address(session: Session, query: Mapping[str, str]) -> None:
    """Open the page, episode and frame that a query names. It raises at the first that does not exist."""
    if "episode" in query:
        session.go_to(_parse_whole_number(query, "episode"))
        if "frame" in query:
            session.frame = _parse_whole_number(query, "frame")
    if "view" in query:
        session.view = find_page(query["view"]).name


def _is_tag(source: object) -> bool:
    return isinstance(source, str) and (source == INFERRED or find_tag(source) is not None)


def _parse_whole_number(query: Mapping[str, str], key: str) -> int:
    value = as_int(query[key])
    if value is None or value < 0:
        raise RobolensError(f"The address has {key}={query[key]}. Give a whole number, from 0 up.")
    return value
