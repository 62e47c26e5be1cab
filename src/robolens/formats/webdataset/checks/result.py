"""What checking packs gives back."""

from dataclasses import dataclass
from pathlib import Path

from robolens.findings import Findings
from robolens.formats.webdataset.meta import Widths


@dataclass(frozen=True)
class CheckedPack:
    """One pack. Every sample's members were listed; `checked` of them were opened."""

    root: Path
    shards: int
    samples: int
    checked: int
    widths: Widths | None
    findings: Findings


@dataclass(frozen=True)
class PackReport:
    """Each pack, and what came of putting them together.

    Attributes:
        batches: How many batches of `batch_size` were made and fit the trainer's schema.
        mixing: What keeps the packs from making batches together.
    """

    packs: tuple[CheckedPack, ...]
    batches: int
    batch_size: int
    mixing: Findings

    @property
    def findings(self) -> Findings:
        """Those of every pack, and of the mixture."""
        return Findings([*(each for pack in self.packs for each in pack.findings), *self.mixing])
