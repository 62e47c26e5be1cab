"""What the user says about a dataset that its files do not: the frame rate, and which array is what."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from robolens.errors import RobolensError, unknown

ROLES = ("state", "action", "cameras", "others")
Use = Mapping[str, str | Iterable[str]]
"""For some of the `ROLES`, a recording's arrays or topics: a list, or a text with commas between them."""


@dataclass(frozen=True)
class OpenOptions:
    """The `fps` and the `use` of `open_dataset`. What is not given is read from the files, or assumed."""

    fps: float | None = None
    use: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, fps: float | None = None, use: Use | None = None) -> Self:
        """The options from what a user typed, or an error."""
        use = use or {}
        if wrong := [role for role in use if role not in ROLES]:
            raise unknown("role", wrong[0], ROLES)
        listed = {role: use[role] for role in ROLES if role in use}
        names = {role: each.split(",") if isinstance(each, str) else each for role, each in listed.items()}
        return cls(
            None if fps is None else valid_fps(fps),
            {role: tuple(dict.fromkeys(filter(None, map(str.strip, each)))) for role, each in names.items()},
        )

    def __bool__(self) -> bool:
        return self.fps is not None or bool(self.use)

    def arguments(self) -> list[str]:
        """The flags that give these options on a command line."""
        use = (word for role, names in self.use.items() for word in ("--use", f"{role}={','.join(names)}"))
        return [*(() if self.fps is None else ("--fps", str(self.fps))), *use]

    def to_dict(self) -> dict[str, Any]:
        """The keywords of `of` that are given, ready for JSON."""
        given = {"fps": self.fps, "use": {role: list(names) for role, names in self.use.items()}}
        return {name: value for name, value in given.items() if value}


def parse_use(texts: Sequence[str]) -> dict[str, str]:
    """`use` from texts as in `state=obs/eef_pos,obs/gripper_pos`. A role that is repeated gets all names."""
    use: dict[str, str] = {}
    for text in texts:
        role, equals, names = text.partition("=")
        if not equals:
            raise RobolensError(f"--use {text} names no role. Write it as in --use state={text}.")
        use[role.strip()] = f"{use.get(role.strip(), '')},{names}"
    return use


def valid_fps(fps: float) -> float:
    """A frame rate that the user gave, or an error. A whole number is an `int`, as LeRobot stores it."""
    if not (math.isfinite(fps) and fps > 0):
        raise RobolensError(f"A frame rate must be above 0, not {fps:g}.")
    return int(fps) if float(fps).is_integer() else float(fps)
