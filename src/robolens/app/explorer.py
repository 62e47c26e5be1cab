"""The whole explorer: the tabs, the side bar, and each view once it is asked for."""

import panel as pn
import param

from robolens.app.address import go_to_place, query_of
from robolens.app.catalog import DatasetCatalog
from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.components.side_bar import SideBar
from robolens.app.components.top_bar import TopBar
from robolens.app.jobs import describe_error
from robolens.app.pages import Page, find_page
from robolens.app.session import Session
from robolens.app.view import View
from robolens.registry import built_in

_PLACE = ("dataset", "embodiment", "state_key", "action_key", "horizon", "view", "episode", "frame")


class Explorer(View):
    """The explorer on one session. With `owns_page` it fills the window and keeps the address."""

    def __init__(self, session: Session, library: DatasetCatalog, *, owns_page: bool = False) -> None:
        super().__init__(session)
        self._library = library
        self._views: dict[str, View] = {}
        self._bar = TopBar(
            tabs={page.name: page.label for page in built_in(Page)},
            read_only=session.read_only,
            owns_page=owns_page,
            styles={"flex": "none"},
            **FILL,
        )
        self._slots = {page.name: pn.Column(visible=False, **FILL) for page in built_in(Page)}
        scrolling = {"height": "calc(100vh - 44px)" if owns_page else "792px", "overflow": "auto"}
        scrolling |= {"padding": "16px", "scrollbar-width": "thin"}
        side = pn.Column(
            SideBar(session, library),
            width=232,
            margin=0,
            styles=scrolling | {"flex": "none", "background": "var(--rl-surface)"},
        )
        self.watch(lambda: setattr(side, "visible", self._bar.side_bar), "side_bar", of=self._bar)
        self._problem = markup.html(visible=False)
        for banner in (self.alert, self._problem):
            banner.margin = (0, 0, 12, 0)
        banners = (self.notice_banner(), self.alert, self._problem)
        main = pn.Column(*banners, *self._slots.values(), styles=scrolling, **FILL)
        self._layout = pn.Column(self._bar, pn.Row(side, main, **FILL), **FILL)
        self.watch(lambda: library.share(session.dataset), "dataset")
        self.watch(self._make_room_for_notice, "notice")
        self.watch(self._show_view, "view")
        self.watch(self._prefill_page, "finding_to_fix")
        self.watch(self._show_place, *_PLACE)
        self.watch(self.show_message, *_PLACE[:-2])
        self.watch(self._show_problem, "error", of=session.resolved_embodiment)
        self.watch(lambda: setattr(session, "view", self._bar.view), "view", of=self._bar)
        self.watch(self._return, "returned_to", of=self._bar)
        for show in (self._show_view, self._show_place, self._show_problem, self._make_room_for_notice):
            show()

    def __panel__(self) -> pn.Column:
        return self._layout

    def _in_cell(self) -> list[pn.viewable.Viewable]:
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
        """A view that fills the window gives up a line. One that shows files that are gone is dimmed."""
        styles = {"opacity": "0.45" if self.session.disk.is_outdated else "1"}  # Bokeh never removes a style
        if self._bar.owns_page:
            styles["--rl-view-height"] = f"calc(100vh - 76px - {45 if self.session.notice else 0}px)"
        for slot in self._slots.values():
            slot.styles = styles

    def _return(self) -> None:
        if self._bar.returned_to:
            with param.parameterized.batch_call_watchers(self.session):
                go_to_place(self.session, self._bar.returned_to)

    def _show_place(self) -> None:
        self._bar.query = query_of(self.session, self._library)

    def _show_problem(self) -> None:
        error = self.session.resolved_embodiment.error
        self._problem.param.update(object=markup.message(error) if error else "", visible=bool(error))
