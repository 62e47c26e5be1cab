"""The one registry of checks, signals, trainers, formats and pages: robolens' own, and users' plug-ins.

robolens' own are found by importing every module of their package. Plug-ins come from `register`, from
the entry point group `robolens.plugins`, and from the files that `ROBOLENS_PLUGINS` names.
"""

import importlib.util
import inspect
import os
import pkgutil
import re
import sys
import traceback
import uuid
from abc import ABC
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Any, ClassVar, TypeVar

from robolens.errors import CancelledError, DatasetChangedError, RobolensError, unknown
from robolens.findings import Finding

ENTRY_POINT_GROUP = "robolens.plugins"
PLUGIN_FILES = "ROBOLENS_PLUGINS"


class Plugin(ABC):
    """What every check, signal, trainer, format and page has. A subclass sets these as class attributes.

    Attributes:
        name: Its name in commands, JSON and addresses, in snake case.
        label: A few words for people. The default is made from `name`.
        remedy: What to do about what it finds.
        needs: The keys of the features that it reads. On a dataset without them, it is skipped.
        order: Its place among those of its kind. Lower comes first, and ties go by name.
        kind: "check", "signal" and so on. Each kind's base class sets it.
        package: Where robolens' own of that kind are. Each kind's base class sets it.
    """

    name: str
    label: str = ""
    remedy: str | None = None
    needs: Sequence[str] = ()
    order: int = 100
    kind: ClassVar[str]
    package: ClassVar[str]
    registration: str  # differs each time that it is registered, since its code may have changed

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.partition(".")[0] == "robolens"

    def missing_features(self, features: Iterable[str]) -> list[str]:
        """Those of `needs` that are not among the keys `features`."""
        present = set(features)
        return [key for key in self.needs if key not in present]


Kind = TypeVar("Kind", bound=Plugin)
Item = TypeVar("Item")

_registered: dict[tuple[str, str], Plugin] = {}
_load_failures: list[Finding] = []
_loaded: set[str] = set()
_loading = RLock()


def register(plugin: type[Kind]) -> type[Kind]:
    """Make a subclass of `Check`, `Signal` or `Format` known. Use it as a decorator.

    It replaces an earlier plug-in of the same name, so that a notebook cell can be run again.
    """
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise RobolensError(f"{plugin!r} cannot be registered. Give a subclass of Check, Signal or Format.")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", str(getattr(plugin, "name", ""))):
        raise RobolensError(
            f'{plugin.__name__} needs a name in snake case, as in `name = "my_{plugin.kind}"`.'
        )
    if inspect.isabstract(plugin):
        raise RobolensError(f"{plugin.__name__} must define {', '.join(sorted(plugin.__abstractmethods__))}.")
    instance = plugin()
    instance.registration = uuid.uuid4().hex
    instance.label = plugin.label or plugin.name.replace("_", " ").capitalize()
    instance.needs = (plugin.needs,) if isinstance(plugin.needs, str) else tuple(plugin.needs)
    if not instance.is_built_in and any(each.name == plugin.name for each in built_in(plugin)):
        raise RobolensError(f"robolens has a {plugin.kind} named {plugin.name!r}. Choose another name.")
    _registered[plugin.kind, plugin.name] = instance
    return plugin


def built_in(kind: type[Kind]) -> list[Kind]:
    """robolens' own of a kind, in order. This loads no plug-in."""
    _import_package(kind.package)
    return [each for each in _in_order(kind) if each.is_built_in]


def plugins() -> list[Plugin]:
    """The users' own, of every kind."""
    _load_plugins()
    return [each for each in _in_order(Plugin) if not each.is_built_in]


def registered(kind: type[Kind]) -> list[Kind]:
    """All of a kind: robolens' own, and then the plug-ins."""
    return [*built_in(kind), *(each for each in plugins() if each.kind == kind.kind)]  # type: ignore[list-item]


def find(kind: type[Kind], name: str) -> Kind:
    """The one of a kind that has this name, or an error that lists the names."""
    by_name = {each.name: each for each in registered(kind)}
    if name not in by_name:
        raise unknown(kind.kind, name, by_name)
    return by_name[name]


def load_failures() -> list[Finding]:
    """A finding for each entry point or file of plug-ins that raised while it was loaded."""
    _load_plugins()
    return list(_load_failures)


def guarded(plugin: Plugin, work: Callable[[], Iterable[Item]]) -> Iterator[Item | Finding]:
    """What `work()` gives. If a user's plug-in raises, the last item is a finding that names it."""
    try:
        yield from work()
    except Exception as error:
        if plugin.is_built_in or isinstance(error, CancelledError | DatasetChangedError):
            raise
        yield failure(f"The {plugin.kind} {plugin.name}", error)


def failure(subject: str, error: BaseException) -> Finding:
    """The finding for a plug-in that raised. `subject` is as in "The signal overheat"."""
    ours = str(Path(__file__).parent)
    steps = traceback.extract_tb(error.__traceback__)
    theirs = [step for step in steps if not step.filename.startswith((ours, "<frozen"))][:1]
    return Finding(
        "plugin_failed",
        "error",
        f"{subject} failed: {type(error).__name__}: {str(error).rstrip('.')}.",
        details=tuple(f"In {step.filename}, line {step.lineno}." for step in theirs),
        remedy="Mend the plug-in, or remove it. Everything else has run.",
    )


def skipped(plugins: Sequence[Plugin], reason: str) -> Finding:
    """The note for checks or signals that could not run. `reason` is as in "the dataset has no cameras"."""
    kind, names = plugins[0].kind, ", ".join(each.name for each in plugins)
    subject = f"The {kind} {names} was" if len(plugins) == 1 else f"The {kind}s {names} were"
    return Finding("skipped", "note", f"{subject} skipped: {reason}.")


def _in_order(kind: type[Kind]) -> list[Kind]:
    wanted = getattr(kind, "kind", None)
    found = [each for each in list(_registered.values()) if wanted in (None, each.kind)]
    return sorted(found, key=lambda each: (each.order, each.name))  # type: ignore[arg-type]


@cache
def _import_package(name: str) -> None:
    for module in pkgutil.iter_modules(import_module(name).__path__):
        import_module(f"{name}.{module.name}")


@cache
def _entry_points() -> dict[str, Callable[[], Any]]:
    from importlib.metadata import entry_points

    return {f"The entry point {each.name}": each.load for each in entry_points(group=ENTRY_POINT_GROUP)}


def _load_plugins() -> None:
    paths = [Path(each).expanduser() for each in os.environ.get(PLUGIN_FILES, "").split(os.pathsep) if each]
    for path in paths:
        if path.suffix != ".py" or not path.is_file():
            raise RobolensError(f"{path} is not a Python file. Correct --plugin or {PLUGIN_FILES}.")
    files: dict[str, Callable[[], Any]] = {
        f"The plug-in file {path}": partial(_run_file, path) for path in paths
    }
    with _loading:
        for subject, load in (_entry_points() | files).items():
            if subject not in _loaded:
                _loaded.add(subject)
                try:
                    if isinstance(loaded := load(), type):
                        register(loaded)
                except Exception as error:
                    _load_failures.append(failure(subject, error))


def _run_file(path: Path) -> None:
    spec = importlib.util.spec_from_file_location(f"plugin_{path.stem}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    finally:
        # Other processes cannot import it. Once it is gone from here, its classes are sent to them whole.
        del sys.modules[spec.name]
