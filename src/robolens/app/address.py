"""The page's address, which holds the place: a link shows a colleague the same moment."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from robolens.app.catalog import DatasetCatalog
from robolens.app.pages import find_page
from robolens.app.session import Session
from robolens.embodiments.gr00t.tags import TAGS, find_tag
from robolens.embodiments.inference import INFERRED
from robolens.errors import RobolensError, unknown
from robolens.files import as_int


def query_of(session: Session, library: DatasetCatalog) -> str:
    """The query for where the session is, without what is as it was at the start."""
    name = library.name_of(session.dataset)
    playing = session.view == "review" and session.episode is not None
    place = {
        "dataset": None if name in library.names[:1] else name,
        "embodiment": session.embodiment if _is_tag(session.embodiment) else None,
        "state_key": session.state_key,
        "action_key": session.action_key,
        "horizon": session.horizon,
        "view": None if playing or session.view == "overview" else session.view,
        "episode": session.episode if playing else None,
        "frame": session.frame if playing else None,
    }
    return urlencode({key: value for key, value in place.items() if value is not None}, safe="/")


def picks_in(query: Mapping[str, str]) -> dict[str, Any]:
    """What a query says of the embodiment. It can name a tag but never a file, which might hold code."""
    picks: dict[str, Any] = {key: query[key] for key in ("state_key", "action_key") if key in query}
    if "embodiment" in query:
        if not _is_tag(query["embodiment"]):
            raise unknown("embodiment tag", query["embodiment"], [*TAGS, INFERRED])
        picks["embodiment"] = query["embodiment"]
    if "horizon" in query:
        picks["horizon"] = _whole(query, "horizon")
    return picks


def go_to_place(session: Session, query: Mapping[str, str]) -> None:
    """Open the view, episode and frame that a query names, as far as they exist."""
    if "episode" in query:
        session.go_to(_whole(query, "episode"))
        if "frame" in query:
            session.frame = _whole(query, "frame")
    if "view" in query:
        session.view = find_page(query["view"]).name


def _is_tag(source: object) -> bool:
    return isinstance(source, str) and (source == INFERRED or find_tag(source) is not None)


def _whole(query: Mapping[str, str], key: str) -> int:
    value = as_int(query[key])
    if value is None or value < 0:
        raise RobolensError(f"The address has {key}={query[key]}. Give a whole number, from 0 up.")
    return value
