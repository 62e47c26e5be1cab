"""Findings that say where NaN and infinity are."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robolens.datasets.block import Block
from robolens.display import pluralize
from robolens.findings import Fault, Finding

NON_FINITE = Fault(
    "non_finite",
    "warning",
    "{feature} has NaN or infinite values in {}",
    "They are left out of the statistics. Drop or trim what holds them, and train on an export.",
)


def locate_non_finite(block: Block, key: str) -> Iterator[Finding]:
    """One finding for each episode in which the feature `key` has values that are not finite."""
    bad = ~np.isfinite(block.flat(key))
    if not bad.any():
        return
    for _, rows in block.spans():
        if count := int(bad[rows].sum()):
            episodes, frames = block.locate(rows.start + np.flatnonzero(bad[rows].any(axis=1)))
            first, last, dims = frames[0], frames[-1], np.flatnonzero(bad[rows].any(axis=0))
            when = f"frame {first}" if first == last else f"frames {first}-{last}"
            where = f"dimension {dims[0]}" if len(dims) == 1 else f"{len(dims)} dimensions"
            finding = NON_FINITE.of(key).at(
                episodes[:1].tolist(),
                f"{when}, {where} ({pluralize(count, 'value')})",
                (first, last),
                size=count,
                dimension=dims[0] if len(dims) == 1 else None,
            )
            yield replace(finding, dataset=block.dataset)
