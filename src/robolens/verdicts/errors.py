"""The refusals that verdicts give."""

from collections.abc import Mapping

from robolens.errors import RobolensError
from robolens.verdicts.records import Mark


class UnresolvedVerdictsError(RobolensError):
    """A drop or trim is stale or cannot be read, so nobody can tell which frames are kept."""


class VerdictConflictError(RobolensError):
    """A change would replace marks that its author has not seen. Nothing was written.

    Attributes:
        marks: The present mark of each episode in conflict, by id. A blank one was cleared.
    """

    def __init__(self, message: str, marks: Mapping[int, Mark] | None = None) -> None:
        super().__init__(message)
        self.marks = dict(marks or {})
