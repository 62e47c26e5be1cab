"""What the Export page's controls ask for: as a preview, as a copy, and as the command that does the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.app.catalog import DatasetCatalog, datasets_in
from robolens.app.computations import open_verdicts
from robolens.app.pages.export.copy_figures import CopyFigures
from robolens.datasets.dataset import Dataset
from robolens.datasets.edited import Edits
from robolens.datasets.fingerprint import unchanged
from robolens.embodiments.model import Embodiment
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.findings import Finding
from robolens.formats.opening import open_datasets, with_distinct_names
from robolens.verdicts.handover import review_flags
from robolens.verdicts.marks import UnresolvedVerdictsError

if TYPE_CHECKING:
    from robolens.export.content import CopyContent
    from robolens.export.results import Exported, Merged, Split
    from robolens.export.splitting import SplitRequest


@dataclass(frozen=True, eq=False)
class CopyPreview:
    """The copy of `datasets`, or why there can be none.

    Attributes:
        mending: The edits that mend the `mismatches`, which keep the datasets from being mixed.
    """

    datasets: Sequence[Dataset]
    content: "CopyContent | None" = None
    figures: CopyFigures | None = None
    error: str = ""
    mismatches: Sequence[Finding] = ()
    mending: Edits = field(default_factory=Edits)


@dataclass(frozen=True)
class ExportAttempt:
    """The result of a click on Export. Nothing was written unless `written` is set.

    Attributes:
        shown: The figures that the page showed at the click.
        planned: Those that the files and the verdicts gave.
        faults: The errors that must be accepted.
    """

    shown: CopyFigures | None
    planned: CopyFigures
    faults: tuple[Finding, ...]
    written: "Exported | Merged | Split | None"


@dataclass(frozen=True)
class CopyRequest:
    """One state of the controls. Its methods read files, and so run in the background.

    Attributes:
        merge: The names in `catalog` of the datasets that follow `dataset`.
        left_out: The keys of the cameras that are not ticked.
        embodiment: For resampling, if the user has chosen one.
    """

    dataset: Dataset
    catalog: DatasetCatalog
    merge: tuple[str, ...]
    review: Path | None
    edits: Edits
    left_out: tuple[str, ...]
    embodiment: Embodiment | None

    def preview(self) -> CopyPreview:
        """An error in the edits is a part of the result, so that the page can offer the datasets' names."""
        from robolens.export.content import MismatchError, select_content

        datasets = self._open()
        try:
            with unchanged(*datasets):
                content = select_content(datasets, self.edits, **self._selection(datasets))
                return CopyPreview(datasets, content, CopyFigures.of(datasets, content))
        except MismatchError as error:
            return CopyPreview(datasets, mismatches=error.findings, mending=error.edits)
        except (CancelledError, DatasetChangedError, UnresolvedVerdictsError):
            raise
        except RobolensError as error:
            return CopyPreview(datasets, error=str(error))

    def write(
        self,
        out: Path,
        format: str,
        split: "SplitRequest | None",
        shown: CopyFigures | None,
        accept: Sequence[str],
    ) -> ExportAttempt:
        """It writes only a copy that has the figures `shown`, and whose faults are all in `accept`."""
        from robolens.export.plan import plan_export, write_export

        datasets = self._open()
        plan = plan_export(datasets, out, self.edits, format=format, split=split, **self._selection(datasets))
        planned, faults = CopyFigures.of(datasets, plan.content), tuple(plan.faults)
        agreed = planned == shown and all(each.check in accept for each in faults)
        needed = {each.check for each in faults}
        return ExportAttempt(shown, planned, faults, write_export(plan, needed) if agreed else None)

    def arguments(self, datasets: Sequence[Dataset], out: str, split: "SplitRequest | None") -> list[str]:
        """The words after `robolens`, without the format and `--accept`. `datasets` are the preview's."""
        name = "split" if split else "merge" if len(datasets) > 1 else "export"
        sources = [str(each.root) for each in datasets] if len(datasets) > 1 else ["DATASET"]
        words = [name, *sources, out, *(split.arguments() if split else ()), *self.edits.arguments()]
        if (cameras := self._cameras(datasets)) is not None:
            words += [f"--camera={camera}" for camera in cameras] or ["--no-videos"]
        return [*words, *review_flags(self.review)]

    def _open(self) -> list[Dataset]:
        opened = [self.dataset, *map(self.catalog.open, self.merge)]
        return with_distinct_names(
            open_datasets([part for each in opened for part in datasets_in(each)], self.review)
        )

    def _cameras(self, datasets: Sequence[Dataset]) -> list[str] | None:
        """Those that are ticked, under their old keys or, where another dataset has them, their new ones."""
        keys = dict.fromkeys(key for each in datasets for key in each.cameras)
        kept = [key for key in keys if key not in self.left_out]
        return (
            [key for key in kept if self.edits.rename_features.get(key) not in self.left_out]
            if self.left_out
            else None
        )

    def _selection(self, datasets: Sequence[Dataset]) -> dict[str, Any]:
        review = self.review and open_verdicts(datasets[0], self.review)  # the file may not exist yet
        return {"cameras": self._cameras(datasets), "review": review, "embodiment": self.embodiment}
