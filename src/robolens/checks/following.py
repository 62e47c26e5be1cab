"""Joints that ignore their command, move against it, or move without one."""

from collections.abc import Iterator

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.embodiments.following import following_faults
from robolens.embodiments.loading import load_embodiment
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.findings import Finding
from robolens.registry import register


@register
class FollowingCheck(BuiltInCheck):
    name, label, order = "following", "Joints and their commands", 79
    needs_episodes = True

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        try:
            embodiment = context.embodiment or load_embodiment(context.subset)
        except (CancelledError, DatasetChangedError):
            raise
        except RobolensError:
            return  # the check `statistics` says why there is no embodiment
        yield from following_faults(context.subset, embodiment)
