"""The check that only RLDS needs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.findings import Fault, Finding

if TYPE_CHECKING:
    from robolens.formats.rlds.reader import RldsDataset

_DAMAGED = Fault(
    "record_checksum",
    "error",
    "The record of {} does not match its checksum",
    "Download the shard again, or drop the episode.",
)


class ChecksumCheck(BuiltInCheck):
    """It reads every byte, so only `--deep` and an export run it."""

    name = "checksums"
    hidden_by_copy = (_DAMAGED.check,)

    def is_wanted(self, context: CheckContext) -> bool:
        return context.deep

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        for each in cast("RldsDataset", context.dataset).damaged_records(context.selection.episodes):
            yield _DAMAGED.at([each.episode.id], path=each.path.name)
