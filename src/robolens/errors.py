"""The errors that robolens raises. Each message names the thing, the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 30


class RobolensError(Exception):
    """Something could not be done, for a reason that the user can act on."""


class UnknownNameError(RobolensError, KeyError):
    """A feature, group, tag or episode that isn't there."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes


class MissingPictureError(RobolensError):
    """A frame has no picture. The message is short enough to show in its place."""


class DatasetChangedError(RobolensError):
    """A dataset's files are no longer those that were opened."""

    @classmethod
    def of(cls, root: object, path: str) -> "DatasetChangedError":
        """The error for the dataset in the folder `root`, in which `path` has changed."""
        return cls(
            f"The files of {root} have changed since it was opened ({path} is one of them). "
            "Wait until nothing writes to it, and open it again."
        )


class CancelledError(RobolensError):
    """The work was cancelled before it finished."""


def unknown(kind: str, name: object, known: Iterable[object], where: str = "") -> UnknownNameError:
    """The error for a name that isn't among `known`, offering those that would have worked."""
    names = [str(each) for each in known]
    message = f"There is no {kind} {name!r}{f' in {where}' if where else ''}."
    if close := get_close_matches(str(name), names, n=1):
        message += f" Did you mean {close[0]!r}?"
    if not names:
        return UnknownNameError(f"{message} There are none to choose from.")
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    listed = ", ".join(repr(each) if "," in each else each for each in names[:_MOST_LISTED])
    return UnknownNameError(f"{message} Choose from: {listed}{more}.")
