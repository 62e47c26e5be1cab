"""The differences between an episode and its source as curves and pictures, for a person to look at."""

from dataclasses import dataclass

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.source import SourceEpisode
from robolens.errors import MissingPictureError
from robolens.verification.camera_pair import absolute_difference
from robolens.verification.conversion import Conversion
from robolens.video.pictures import Pictures

GAIN = 4


@dataclass(frozen=True, eq=False)
class FeatureDifference:
    """One feature of one episode.

    Attributes:
        source, converted: `[frames, dims]`. Their shapes may differ.
        difference: `converted - source` for the frames and dimensions of both; 0 within the tolerance.
        largest: `[dims]`, the largest absolute difference of each. It is infinite for a NaN.
    """

    source: np.ndarray
    converted: np.ndarray
    difference: np.ndarray
    largest: np.ndarray


def feature_differences(
    dataset: Dataset, episode: int, source: SourceEpisode, conversion: Conversion
) -> dict[str, FeatureDifference]:
    """The differences of the state and of the action, by key."""
    values, columns, shift = source.read(), dataset.read(episode, conversion.keys), conversion.action_shift
    rows = max(0, source.frames - shift)
    result = {}
    for key, expected in zip(conversion.keys, (values.state[:rows], values.action[shift:]), strict=True):
        converted = columns[key].reshape(len(columns[key]), -1).astype(np.float64)
        frames, dims = np.minimum(converted.shape, expected.shape)
        actual, wanted = converted[:frames, :dims], expected[:frames, :dims]
        with np.errstate(all="ignore"):
            # Rounding noise is set to 0, because it would fill a plot that scales to its content.
            difference = np.where(np.isclose(actual, wanted, atol=conversion.atol), 0, actual - wanted)
        largest = np.nan_to_num(np.abs(difference), nan=np.inf).max(axis=0, initial=0)
        result[key] = FeatureDifference(expected, converted, difference, largest)
    return result


class DifferencePictures(Pictures):
    """The absolute difference of two cameras' pictures, `GAIN` times brighter, at the source's size."""

    def __init__(self, source: Pictures, converted: Pictures) -> None:
        self._sides = source, converted

    def picture(self, frame: int, fit: tuple[int, int] | None = None) -> np.ndarray:
        from PIL import Image

        # Both are read at full size. Each side shrinks in its own way, which would show along every edge.
        source, converted = (side.picture(frame) for side in self._sides)
        if source.ndim != 3 or converted.ndim != 3:
            raise MissingPictureError("Depth pictures are not compared.")
        if converted.shape != source.shape:
            converted = np.asarray(Image.fromarray(converted).resize(source.shape[1::-1]))
        image = Image.fromarray(np.minimum(absolute_difference(source, converted), 255 // GAIN) * GAIN)
        image.thumbnail(fit or image.size, Image.Resampling.BOX)
        return np.asarray(image)

    def close(self) -> None:
        for side in self._sides:
            side.close()
