"""`--accept CHECK`: the one gate for faults that stop a command until the user accepts them by name."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from robolens.errors import RobolensError, unknown
from robolens.findings import Finding

_MOST_LISTED = 6


class UnacceptedFaultsError(RobolensError):
    """A command found faults that would make its result wrong, and wrote nothing.

    Attributes:
        faults: The causes. Each one's `check` is the name to accept it by.
    """

    def __init__(self, message: str, faults: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.faults = tuple(faults)


def accepted_checks(accept: str | Iterable[str], acceptable: Collection[str]) -> set[str]:
    """The check names that the user gave, in snake case. Raises for a name that is not `acceptable`."""
    given = [accept] if isinstance(accept, str) else accept
    names = {name.strip().lower().replace("-", "_") for name in given}
    if wrong := sorted(names.difference(acceptable)):
        raise unknown("check to accept", wrong[0], acceptable)
    return names


def require_accepted(
    faults: Iterable[Finding],
    accept: Collection[str],
    heading: str = "",
    flags: Mapping[str, str] | None = None,
) -> list[Finding]:
    """Return `faults` as warnings. Raises `UnacceptedFaultsError` unless each one's check is in `accept`.

    Args:
        heading: The first line of the error. The faults are listed under it.
        flags: The option that the error suggests for a check, where that is not `--accept CHECK`.
    """
    faults = list(dict.fromkeys(faults))
    if not (refused := [fault for fault in faults if fault.check not in accept]):
        return [replace(fault, severity="warning") for fault in faults]
    first_of_check = {fault.check: fault for fault in reversed(refused)}
    listed = [f for f in refused if len(refused) <= _MOST_LISTED or f is first_of_check[f.check]]
    lines = [f"{f.dataset + ': ' if f.dataset else ''}{f.text} {f.remedy or ''}".strip() for f in listed]
    if len(listed) < len(refused):
        lines.append(f"({len(refused) - len(listed):,} more of the same kinds.)")
    options = dict.fromkeys((flags or {}).get(f.check, f"--accept {f.check}") for f in refused)
    body = [heading, *(f"- {line}" for line in lines)] if heading else lines
    raise UnacceptedFaultsError("\n".join([*body, f"To go on anyway, give {' '.join(options)}"]), refused)
