"""One episode laid over its take, for a person to look at."""

from dataclasses import dataclass

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.errors import MissingPictureError
from robolens.formats.yam.take import Take
from robolens.verification.conversion import Conversion
from robolens.verification.likeness import difference
from robolens.video.pictures import Pictures

GAIN = 4


@dataclass(frozen=True, eq=False)
class Traces:
    """One feature, each side `[frames, dims]`. The `difference` covers the frames that both have.

    Attributes:
        largest: `[dims]`, the largest difference of each: 0 within the tolerance, infinity for a NaN.
    """

    raw: np.ndarray
    converted: np.ndarray
    difference: np.ndarray
    largest: np.ndarray


def traces(dataset: Dataset, episode: int, take: Take, conversion: Conversion) -> dict[str, Traces]:
    """The state and the action as they should be, and as they are."""
    joints = take.joints(conversion.array).values
    rows = max(0, len(joints) - conversion.action_shift)
    result = {}
    for key, values in dataset.read(episode, conversion.offsets).items():
        converted = values.reshape(len(values), -1).astype(np.float64)
        raw = joints[conversion.offsets[key] :][:rows]
        frames, dims = np.minimum(converted.shape, raw.shape)
        got, due = converted[:frames, :dims], raw[:frames, :dims]
        with np.errstate(all="ignore"):
            close = np.isclose(got, due, atol=conversion.atol)
            # Rounding noise would fill a strip that scales to its content.
            gaps = np.where(close, 0, got - due)
        largest = np.nan_to_num(np.abs(gaps), nan=np.inf).max(axis=0, initial=0)
        result[key] = Traces(raw, converted, gaps, largest)
    return result


class DifferencePictures(Pictures):
    """The absolute difference of two sources, `GAIN` times brighter, at the size of the first."""

    def __init__(self, raw: Pictures, converted: Pictures) -> None:
        self._sources = raw, converted

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        from PIL import Image

        # Each source shrinks in its own way, which would show as a difference along every edge.
        raw, converted = (source.picture(frame) for source in self._sources)
        if raw.ndim != 3 or converted.ndim != 3:
            raise MissingPictureError("Depth pictures are not compared.")
        if converted.shape != raw.shape:
            converted = np.asarray(Image.fromarray(converted).resize(raw.shape[1::-1]))
        image = Image.fromarray(np.minimum(difference(raw, converted), 255 // GAIN) * GAIN)
        image.thumbnail(fit or image.size, Image.Resampling.BOX)
        return np.asarray(image)

    def close(self) -> None:
        for source in self._sources:
            source.close()
