"""NaN or infinity."""

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Batch
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait

_SIZE = 2000  # one such value ends a training run, so nothing outranks it


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    return (batch.broken,)


def judge(scene: Scene, broken: np.ndarray) -> Conclusions:
    counts = broken[..., 0]
    shared = scene.shared(counts > 0)
    if len(curves := np.flatnonzero(shared)):
        text = f"Nearly every episode has NaN or infinity in {scene.names(curves)}."
        yield Trait(
            "non_finite", text, "Mend the recorder, or train without these dimensions.", curves[0], "warning"
        )

    def clue(at: int, curve: int) -> Clue:
        others = int(np.count_nonzero(counts[at])) - 1
        also = (
            f", and so {'is' if others == 1 else 'are'} {counted(others, 'other dimension')}"
            if others
            else ""
        )
        text = f"{scene.name(curve)} is NaN or infinite in {counted(counts[at, curve], 'frame')}{also}."
        return Clue(text, curve, broken[at, curve, 1:])

    shares = counts / scene.outline.lengths[:, None]
    yield Evidence.by_curve("non_finite", np.where((counts > 0) & ~shared, _SIZE * (1 + shares), 0), clue)
