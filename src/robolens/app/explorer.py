"""The whole explorer: its tabs, its side bar, its pages, and the address that holds its options."""

from typing import Any

import panel as pn
import param

from robolens.app import top_bar
from robolens.app.address import address_query, go_to_address, open_options_in
from robolens.app.browser_tab import BrowserTab
from robolens.app.catalog import DatasetCatalog
from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.event_loop import show_when_connected
from robolens.app.jobs import describe_error
from robolens.app.pages import find_page
from robolens.app.pages.review.options import ReviewOptions
from robolens.app.session import Session
from robolens.app.side_bar import SideBar
from robolens.app.view import View
from robolens.display import join_names

_PADDING, _NOTICE_HEIGHT = 16, 45
_TOO_LONG = {"embodiment": "the edited embodiment", "selected": "the episodes that Review is narrowed to"}


class Explorer(View):
    """The explorer for one session. A page is built when it is first shown.

    With `owns_page`, it fills the window and keeps the browser's address up to date.
    """

    def __init__(self, session: Session, catalog: DatasetCatalog, *, owns_page: bool = False) -> None:
        super().__init__(session, in_explorer=True)
        self._catalog, self._owns_page = catalog, owns_page
        session.catalog = catalog
        self._views: dict[str, View] = {}
        self._slots = {name: markup.column(visible=False) for name in session.pages}
        self._side_bar = self.subview(SideBar, catalog)
        self._tab, self._last_move = BrowserTab(self._on_history_move), 0
        self._errors, self._link_warning = markup.html(visible=False), markup.html(visible=False)
        banners = (self.alert, self._errors, self._link_warning)
        for banner in banners:
            banner.margin = (0, 0, 12, 0)
        scrolling = {"height": f"calc(100vh - {top_bar.HEIGHT}px)" if owns_page else "792px"}
        scrolling |= {"overflow": "auto", "padding": f"{_PADDING}px", "scrollbar-width": "thin"}
        side_styles = scrolling | {"flex": "none", "background": "var(--rl-surface)"}
        side = pn.Column(
            self._side_bar, width=232, margin=0, styles=side_styles, visible=session.param.side_bar
        )
        main = pn.Column(self.notice_banner, *banners, *self._slots.values(), styles=scrolling, **FILL)
        self._layout = markup.column(top_bar.top_bar(session, owns_page=owns_page), markup.row(side, main))
        self.watch(lambda: catalog.share(session.dataset), "dataset")
        self.watch(self._forget_link_errors, "view")
        self.follow(self._show_view, self._prefill_page, self._make_room_for_notice, self._show_errors)
        for options in session.pages.values():
            self.watch(self._show_errors, "errors", of=options)
        if owns_page:
            self._layout.append(self._tab)
            for options in (session, *session.pages.values()):
                self.watch(self._update_address, *options.names(), "chosen", of=options)
            self.follow(self._update_address)

    def __panel__(self) -> Any:
        return self._layout if self._owns_page else show_when_connected(self._layout)

    @param.depends("session.view")
    def _show_view(self) -> None:
        session, shown = self.session, self.session.view
        if not self._owns_page:
            session.suggest(side_bar=shown != "review")  # a cell is narrow for the player
        for name, view in self._views.items():
            if name != shown:
                view.active = False
        session.reload_verdicts()
        if shown in self._views:
            self._views[shown].active = True
        else:
            try:
                self._views[shown] = find_page(shown).view(session, embedded=True, in_explorer=True)
                self._slots[shown].objects = [self._views[shown]]
            except Exception as error:
                self._slots[shown].objects = [markup.html(markup.message(describe_error(error)))]
        for name, slot in self._slots.items():
            slot.visible = name == shown

    @param.depends("session.finding_to_fix")
    def _prefill_page(self) -> None:
        if finding := self.session.finding_to_fix:
            self.session.finding_to_fix = None  # so that the same button works again
            self._views[self.session.view].prefill(finding)

    @param.depends("session.notice")
    def _make_room_for_notice(self) -> None:
        """Make the pages shorter by the notice's height, and dim them while their files are outdated."""
        opacity, styles = 0.45 if self.session.disk.is_outdated else 1, {}
        if self._owns_page:
            taken = top_bar.HEIGHT + 2 * _PADDING + (_NOTICE_HEIGHT if self.session.notice else 0)
            styles["--rl-view-height"] = f"calc(100vh - {taken}px)"
        for at, slot in enumerate(self._slots.values()):  # `browser_tab.js` sets these variables
            dimmed = {"opacity": f"calc({opacity} * var(--rl-opacity-{at}, 1))"}
            slot.styles = styles | dimmed | {"pointer-events": f"var(--rl-pointer-{at}, auto)"}

    def _forget_link_errors(self) -> None:
        errors = self.session.errors
        self.session.errors = {name: errors[name] for name in errors if name in self.session.with_controls}

    @param.depends("session.errors", "session.view", "session.side_bar", "session.resolved_embodiment.error")
    def _show_errors(self) -> None:
        """The errors whose controls are not in sight."""
        session, page = self.session, self.session.pages[self.session.view]
        beside_controls = session.with_controls if session.side_bar else set()
        errors = [text for name, text in session.errors.items() if name not in beside_controls]
        errors += [text for name, text in page.errors.items() if name not in page.with_controls]
        if (error := session.resolved_embodiment.error) and error not in session.errors.values():
            errors.append(error)
        markup.set_html(self._errors, "".join(map(markup.message, errors)))

    @param.depends("session.dataset", "session.is_writing", "session.resolved_embodiment.value")
    def _update_address(self) -> None:
        name = self._catalog.name_of(self.session.dataset)
        query, left_out = address_query(self.session, None if name == self._catalog.default_name else name)
        screen = f"{self.session.view} {name}"
        self._tab.address = {
            "query": query,
            "canLeave": not (left_out or self.session.is_writing or self.session.has_unused_edits),
            "screen": screen,
            "tab": list(self._slots).index(self.session.view),
            "move": self._last_move,
        }
        lacking = join_names([_TOO_LONG.get(each, each) for each in left_out])
        warning = markup.message(f"A link or a reload will lack {lacking}: the address is too short.", "note")
        markup.set_html(self._link_warning, warning if left_out else "")

    def _on_history_move(self, move: int, query: dict[str, str]) -> None:
        def arrive(is_open: bool) -> None:
            try:
                if is_open:
                    go_to_address(self.session, query, from_history=True)
                    self.session.options_of(ReviewOptions).ticked = frozenset()  # they are another screen's
            finally:
                self._last_move = move
                self._update_address()

        name = query.get("dataset", self._catalog.default_name)

        def open() -> None:
            options = open_options_in(query)
            self._side_bar.open(name, arrive, self._catalog.options_of(name) if options is None else options)

        self._call(open)
