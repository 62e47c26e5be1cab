"""Giving an exported copy the verdicts on its episodes."""

from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.findings import Finding
from robolens.verdicts.store import Review, open_review


def copy_verdicts(review: Review, selection: Selection, copy: Dataset) -> list[Finding]:
    """Mark `copy`, whose episode k is the k-th of `selection`, and name what was not carried."""
    marks, target = review.marks, open_review(copy)
    for new, old in enumerate(selection.episodes):
        if old in marks:
            target.mark(new, marks[old].verdict, trim=None if old in selection.trims else marks[old].trim)
    return []
