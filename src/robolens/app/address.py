"""A session's options as the query of an address, and back."""

import base64
import json
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlencode

import param

from robolens.app.options import Choice, Choices, Options
from robolens.app.pages import find_page
from robolens.app.session import EMBODIMENT_OPTIONS, Session
from robolens.datasets.open_options import ROLES, OpenOptions
from robolens.display import ids_argument
from robolens.embodiments.gr00t.tags import TAGS, find_tag
from robolens.embodiments.inference import INFERRED
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE, from_document, to_text
from robolens.errors import RobolensError, unknown
from robolens.files import as_float, as_int, parse_json
from robolens.registry import find
from robolens.trainers.trainer import Trainer

MAX_CHARACTERS = 4_000
"""Of a query. Bokeh repeats it in a header, and proxies refuse headers over 8 KB."""

_PACKED, _SAVED = "edited:", "saved"
_MAX_UNPACKED_BYTES = 1 << 20
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def address_query(session: Session, dataset_name: str | None = None) -> tuple[str, list[str]]:
    """The query that leads to the session's options, and the labels of those too long for it."""
    state = session.state()
    state.pop("view", None)
    if session.view != ("overview" if session.episode is None else "review"):
        state["view"] = session.view
    if session.episode is not None:
        state |= {"episode": session.episode, "frame": session.frame}
    source = state.get("embodiment")
    if isinstance(source, str) and source == _saved_embodiment(session):
        state["embodiment"] = _SAVED
    elif not (source is None or isinstance(source, Embodiment) or _is_tag(source)):
        state["embodiment"] = session.resolved_embodiment.value or INFERRED  # an address never names a file
    texts = {} if dataset_name is None else {"dataset": dataset_name}
    options_in_use = session.dataset.open_options
    if options_in_use != session.catalog.options_of(session.catalog.name_of(session.dataset)):
        texts["fps"] = _write(options_in_use.fps)
        texts |= {f"use.{role}": _write(list(names)) for role, names in options_in_use.use.items()}
    texts |= {name: _WRITERS.get(name, _write)(state[name]) for name in session.names() if name in state}
    for page, options in session.pages.items():
        texts |= {f"{page}.{name}": _write(value) for name, value in options.state().items()}
    left_out = []
    while len(query := urlencode(texts, safe="/:,")) > MAX_CHARACTERS:
        left_out.append(max(texts, key=lambda key: len(texts[key])))
        del texts[left_out[-1]]
    return query, left_out


def open_options_in(query: Mapping[str, str]) -> OpenOptions | None:
    """How the query has a recording read; None if it does not say."""
    use = {role: query[f"use.{role}"].split(",") for role in ROLES if f"use.{role}" in query}
    if not (use or "fps" in query):
        return None
    if (fps := as_float(query.get("fps"))) is None and query.get("fps"):
        raise RobolensError(f"The link's frame rate is {query['fps']!r}, which is not a number.")
    return OpenOptions.of(fps, {role: map(unquote, names) for role, names in use.items()})


def go_to_address(session: Session, query: Mapping[str, str], *, from_history: bool = False) -> None:
    """Set the options to those of a query. A wrong value is reported beside its control, and left out.

    With `from_history`, the other pages' options and an edited embodiment stay as they are.
    """
    known = [f"{page}.{name}" for page, options in session.pages.items() for name in options.names()]
    known = ["dataset", *session.names(), *known]
    state, errors = _read_options(
        session, query, "", lambda name, text: _read_own(session, name, text, query)
    )
    if state.get("episode") is None:
        state.pop("frame", None)
    view = state["view"] = state.get("view") or ("overview" if state.get("episode") is None else "review")
    for page, options in session.pages.items():
        if page == view or not from_history:
            chosen, wrong = _read_options(options, query, f"{page}.")
            options.restore(chosen)
            options.errors = wrong
    keeps_edits = from_history and isinstance(session.embodiment, Embodiment)
    if not keeps_edits:
        session.restore(state, EMBODIMENT_OPTIONS)
    others = (name for name in session.names() if name not in EMBODIMENT_OPTIONS)
    session.param.update({name: state.get(name, Session.param[name].default) for name in others})
    # Only keys that look like ours: Bokeh, a login page or a chat program may add their own.
    for key in (key for key in query if key not in known and key.partition(".")[0] in session.pages):
        errors[key] = str(unknown("option", key, known))
    # The others have no control in the side bar, and the player's own moves must not clear them.
    session.errors = {name if name in EMBODIMENT_OPTIONS else f"link {name}": errors[name] for name in errors}


def _read_options(
    options: Options, query: Mapping[str, str], prefix: str, read: Callable[[str, str], Any] | None = None
) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that the query has for these options, and the errors of those that cannot be used."""
    state, errors = {}, {}
    for name in (name for name in options.names() if prefix + name in query):
        text = query[prefix + name]
        try:
            state[name] = read(name, text) if read else _read(options.param[name], text)
        except RobolensError as error:
            errors[name] = f"The link's “{options.param[name].label}” was not used. {error}"
    return state, errors


def _write(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(quote(each, safe="") for each in value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _read(parameter: param.Parameter, text: str) -> Any:
    if isinstance(parameter, Choices):
        return [unquote(each) for each in text.split(",") if each]
    if isinstance(parameter, Choice):
        return text or None
    if isinstance(parameter, param.Selector | param.Boolean):
        values = (
            _BOOLEANS if isinstance(parameter, param.Boolean) else {_write(v): v for v in parameter.objects}
        )
        if text.lower() not in values:
            raise RobolensError(f"It is {text!r}, and can be {' or '.join(filter(None, values))}.")
        return values[text.lower()]
    if isinstance(parameter, param.Number):
        is_whole = isinstance(parameter, param.Integer)
        number = as_int(text) if is_whole else as_float(text)
        if number is None and (text or not parameter.allow_None):
            raise RobolensError(f"{text!r} is not a {'whole ' * is_whole}number.")
        low, high = parameter.bounds or (None, None)
        if number is not None and low is not None and high is not None and not low <= number <= high:
            raise RobolensError(f"It is {text}, and can be from {low} to {high}.")
        return number
    return text


def _read_own(session: Session, name: str, text: str, query: Mapping[str, str]) -> Any:
    """One of the session's own options, checked against its dataset."""
    value = _read(session.param[name], text)
    if value in (None, ""):
        return Session.param[name].default
    match name:
        case "embodiment" if text.startswith(_PACKED):
            return _unpack_embodiment(text)
        case "embodiment" if text == _SAVED and (file := _saved_embodiment(session)):
            return file
        case "embodiment" if not _is_tag(text):  # never a file, which may hold code
            raise unknown("embodiment tag", text, [*TAGS, INFERRED])
        case "view":
            return find_page(text).name
        case "trainer":
            return find(Trainer, text).name
        case "episode":
            session.require_position(value)
        case "frame" if value < 0:
            raise RobolensError("Frames are counted from 0.")
        case "frame" if (episode := as_int(query.get("episode"))) is not None:
            if episode in session.dataset.episodes:
                session.require_position(episode, value)
        case "selected":
            return session.dataset.select(text).episodes
        case "focus":
            key, _, dimension = text.rpartition(":")
            if as_int(dimension) not in range(session.dataset.numeric_feature(key).width):
                raise RobolensError(f"{key} has no dimension {dimension}.")
            return key, as_int(dimension)
    return value


def _write_embodiment(source: Any) -> str:
    if not isinstance(source, Embodiment):
        return _write(source)
    compact = json.dumps(json.loads(to_text(source)), separators=(",", ":"))
    return _PACKED + base64.urlsafe_b64encode(zlib.compress(compact.encode(), 9)).decode().rstrip("=")


def _unpack_embodiment(text: str) -> Embodiment:
    with suppress(ValueError, zlib.error):
        unpacker = zlib.decompressobj()
        packed = base64.urlsafe_b64decode(text.removeprefix(_PACKED) + "==")
        content = unpacker.decompress(packed, _MAX_UNPACKED_BYTES)
        if unpacker.eof:
            return from_document(parse_json(content.decode(), "the link"), "the link")
    raise RobolensError("The link is cut short or damaged. Copy the whole address again.")


def _saved_embodiment(session: Session) -> str | None:
    """The path of the embodiment that lies beside the dataset's statistics, if there is one."""
    folder = session.dataset.metadata_folder
    return str(folder / EMBODIMENT_FILE) if folder and (folder / EMBODIMENT_FILE).is_file() else None


def _is_tag(source: object) -> bool:
    return isinstance(source, str) and (source == INFERRED or find_tag(source) is not None)


_WRITERS: dict[str, Callable[[Any], str]] = {
    "embodiment": _write_embodiment,
    "selected": ids_argument,
    "focus": lambda focus: "" if focus is None else f"{focus[0]}:{focus[1]}",
}
