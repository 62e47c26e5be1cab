"""One visitor's page on a server."""

import logging
import warnings
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from threading import Event
from typing import Any

import panel as pn
from panel.io.resources import get_dist_path
from tornado.websocket import WebSocketClosedError

from robolens.app import markup
from robolens.app.address import go_to_place, picks_in
from robolens.app.library import Library
from robolens.app.reveal import IN_TURN
from robolens.app.session import Session
from robolens.app.shell import Explorer, define_components
from robolens.app.theme import use_look
from robolens.app.visitors import REFUSAL, is_welcome
from robolens.errors import RobolensError
from robolens.parallel import Settings, running


@dataclass(frozen=True)
class Site:
    """What the owner chose at start-up.

    Attributes:
        embodiment: A tag or a file, for the named datasets. Likewise `review`, for the first of them.
        problem: What went wrong at start-up, for every visitor to see.
    """

    library: Library
    settings: Settings
    embodiment: str | None = None
    review: Path | None = None
    allow_remote: bool = False
    problem: str = ""


def page(site: Site) -> pn.viewable.Viewable:
    """The explorer at the place that the address names, or a refusal."""
    document: Any = pn.state.curdoc
    if not (site.allow_remote or is_welcome(document.session_context.request)):
        return notice(REFUSAL)
    _dress(document)
    define_components()
    query = {
        key: values[-1].decode(errors="replace") for key, values in pn.state.session_args.items() if values
    }
    given = site.settings
    with running(workers=given.workers, memory=given.memory, scheduler=given.client):
        session, problem = _session(site, query)
    document.on_session_destroyed(lambda context: _close(session, document))
    explorer = Explorer(session, site.library, owns_page=True)
    if problem or site.problem:
        explorer.say(problem or site.problem)
    return explorer.__panel__()


def notice(text: str) -> pn.viewable.Viewable:
    """A page with nothing but a message."""
    _dress(pn.state.curdoc)
    return markup.html(markup.message(text), margin=32, max_width=720)


def _close(session: Session, document: Any) -> None:
    """Bokeh has taken the page's models apart by now, so Panel must send them no more changes."""
    for key in [key for key, view in pn.state._views.items() if view[2] is document]:
        del pn.state._views[key]
    session.close()


def _is_news(record: logging.LogRecord) -> bool:
    """A tab that closes while it is being sent something is no fault, but Panel leaves a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


def _dress(document: Any) -> None:
    logging.getLogger("asyncio").addFilter(_is_news)
    warnings.filterwarnings("ignore", "reference already known")  # the browser echoing a model to Bokeh
    pn.extension("tabulator")
    use_look()
    # Panel says where its style sheets are only as it sends the HTML. What is built sooner would use a CDN.
    document.template_variables["dist_url"] = get_dist_path(cdn=False)
    document.template_variables["patches_in_turn"] = IN_TURN
    document.template = files("robolens.app.theme").joinpath("page.html").read_text(encoding="utf-8")


def _session(site: Site, query: dict[str, str]) -> tuple[Session, str]:
    """The session at as much of the query's place as exists, and what was wrong with the rest."""
    library, problem = site.library, ""
    first = library.names[0]
    try:
        name = query.get("dataset", first)
        dataset, picks = library.open(name), picks_in(query)
    except RobolensError as error:
        name, query, problem = first, {}, str(error)
        dataset, picks = library.open(first), {}
    if name in library.names:
        picks.setdefault("embodiment", site.embodiment)
    painted = Event()
    if {"view", "episode"} & query.keys():
        painted.set()  # only the Overview has anything to show before the results
    pn.state.onload(painted.set)
    review = site.review if dataset.root == library.root_of(first) else None
    session = Session(dataset, access=library.access, review=review, go=painted, **picks)
    session.review_files[library.root_of(first)] = site.review
    try:
        go_to_place(session, query)
    except RobolensError as error:
        problem = str(error)
    return session, problem
