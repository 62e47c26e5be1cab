"""`Options`: parameters that know whether the user has chosen them, and what they can be."""

from collections.abc import Iterable, Mapping
from typing import Any

import param

from robolens.errors import RobolensError, unknown

_FIRST = object()


class Choice(param.Selector):
    """A `Selector` whose objects follow the data. `Options.offer` sets them, and checks the value.

    Until then it takes any value, because an address is read before the data is.
    """

    def _validate(self, val: Any) -> None:
        pass


class Choices(param.ListSelector):
    """As `Choice`, for a list of its objects."""

    def _validate(self, val: Any) -> None:
        if not isinstance(val, list):
            raise RobolensError(f"{self.name} takes a list, not {val!r}.")


class Options(param.Parameterized):
    """What a user can set. Widgets are made from its parameters, and the address lists the chosen ones.

    An option that is not chosen follows its default, which may depend on the data: see `suggest`.
    A parameter with a negative precedence is not an option.

    Attributes:
        with_controls: The options whose errors are shown beside a control.
    """

    chosen: frozenset[str] = param.Parameter(frozenset(), precedence=-1)  # type: ignore[assignment]
    errors = param.Dict({}, precedence=-1, doc="What is wrong with an option, until it is set again.")

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self.with_controls: set[str] = set()
        self._defaults = self._declared_defaults()
        self._offers: dict[str, dict[str, Any]] = {}
        self.chosen = frozenset(name for name in self.names() if getattr(self, name) != self._defaults[name])
        self.param.watch(self._on_set, [*self.names(), "chosen"], onlychanged=False)

    @classmethod
    def names(cls) -> list[str]:
        """The options, in the order of their declaration."""
        declared = cls.param.objects(instance=False).items()
        return [name for name, each in declared if name != "name" and (each.precedence or 0) >= 0]

    def state(self) -> dict[str, Any]:
        """The values that `restore` needs to set the options as they are now."""
        return {name: getattr(self, name) for name in self.names() if name in self.chosen}

    def restore(self, state: Mapping[str, Any], names: Iterable[str] | None = None) -> None:
        """Choose the values in `state`, and set the rest of `names`, or of all options, to their defaults."""
        names = self.names() if names is None else list(names)
        values = {name: state.get(name, self._defaults[name]) for name in names}
        chosen = self.chosen.difference(names).union(state.keys() & values.keys())
        self.param.update(self._differing(values), chosen=chosen)

    def start_over(self, state: Mapping[str, Any]) -> None:
        """Forget the last dataset's defaults, choices and errors, and `restore` this state."""
        self._defaults, self._offers, self.errors = self._declared_defaults(), {}, {}
        self.restore(state)

    def suggest(self, **defaults: Any) -> None:
        """Set the defaults of these options. Those that are not chosen take them."""
        self._defaults |= defaults
        values = self._differing({name: defaults[name] for name in defaults.keys() - self.chosen})
        errors = {name: text for name, text in self.errors.items() if name in values}
        self.param.update(values)
        self.errors = errors | self.errors  # only the user's own change answers an error

    def offer(
        self,
        name: str,
        choices: Mapping[str, Any] | Iterable[str],
        default: Any = _FIRST,
        strict: bool = True,
    ) -> None:
        """Set the objects of a `Choice`, by label, and its default, which is the first unless given.

        With `strict`, a value that is not offered gives way to the default. That is reported as an error
        unless it was among the last choices.
        """
        offered = dict(choices) if isinstance(choices, Mapping) else {each: each for each in choices}
        before, self._offers[name] = self._offers.get(name, {}), offered
        self._list_objects(name)
        self.suggest(**{name: next(iter(offered.values()), None) if default is _FIRST else default})
        if strict and (wrong := [each for each in self._values(name) if each not in offered.values()]):
            self.restore({}, [name])
            if wrong[0] not in before.values():
                known = [str(each) for each in offered.values() if each is not None]
                self.report(name, str(unknown(str(self.param[name].label).lower(), str(wrong[0]), known)))
        self._list_objects(name)

    def report(self, name: str, error: str) -> None:
        """Show `error` beside the option's control. An empty one removes it."""
        others = {key: text for key, text in self.errors.items() if key != name}
        self.errors = others | ({name: error} if error else {})

    def _label(self, value: Any) -> str:
        """The label of a value that is set but not offered."""
        return str(value)

    def _declared_defaults(self) -> dict[str, Any]:
        return {name: type(self).param[name].default for name in self.names()}

    def _differing(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Param takes two objects of most classes for different, even if they are equal."""
        return {name: value for name, value in values.items() if value != getattr(self, name)}

    def _values(self, name: str) -> list[Any]:
        value = getattr(self, name)
        return list(value or ()) if isinstance(self.param[name], Choices) else [value]

    def _list_objects(self, name: str, keeping: Iterable[Any] = ()) -> None:
        """The objects always hold the value, since a Panel widget would otherwise replace it."""
        objects = dict(self._offers.get(name, {}))
        for value in (*keeping, *self._values(name)):
            if value not in objects.values():
                label = self._label(value)
                objects[f"{label} " if label in objects else label] = value
        if list(objects.items()) != list(self.param[name].get_range().items()):
            self.param[name].objects = objects

    def _on_set(self, *events: Any) -> None:
        changed = [each for each in events if each.name != "chosen" and each.new != each.old]
        for name, old in ((each.name, each.old) for each in changed):
            if isinstance(self.param[name], Choice | Choices):  # its widget still has the old value
                self._list_objects(name, (old or ()) if isinstance(self.param[name], Choices) else [old])
            self.report(name, "")
        if changed and all(each.name != "chosen" for each in events):
            off_default = {each.name for each in changed if each.new != self._defaults[each.name]}
            self.chosen = self.chosen.difference(each.name for each in changed) | off_default
