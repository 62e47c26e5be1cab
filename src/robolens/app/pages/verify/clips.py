"""An episode and its take as one clip for the player."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from robolens.app.player.clip import Band, Camera, Clip, Curve, Plot, Style
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import Feature
from robolens.formats.yam.take import Take
from robolens.verification.conversion import Conversion
from robolens.verification.mismatch import to_findings
from robolens.verification.overlay import GAIN, DifferencePictures, Traces, traces
from robolens.verification.result import EpisodeOutcome

_DIMS_PER_PLOT = 7


def compared_clip(
    dataset: Dataset, outcome: EpisodeOutcome, take: Take, conversion: Conversion, camera: str | None
) -> Clip:
    """The raw `camera`, its converted twin and their difference, over the curves, worst first."""
    episode = outcome.episode
    assert episode is not None
    measured = [
        each
        for key, both in traces(dataset, episode, take, conversion).items()
        for each in _plots(dataset.features[key], both)
    ]
    plots = [plot for _, plot in sorted(measured, key=lambda each: -each[0])]
    plots[0] = replace(plots[0], folded=False)
    bands = [
        Band(
            f"{each.column.rpartition('.')[2]}: {each.cause.kind.label}",
            each.frames,
            to_findings([each], dataset.features)[0].message,
            "error",
        )
        for each in outcome.mismatches
    ]
    cameras: tuple[Camera, ...] = ()
    if camera is not None:
        raw = partial(take.pictures, camera)
        converted = partial(dataset.pictures, episode, conversion.cameras[camera])
        cameras = (
            Camera("raw", raw, f"raw {camera}"),
            Camera("converted", converted),
            Camera("difference", lambda: DifferencePictures(raw(), converted()), f"difference × {GAIN}"),
        )
    return Clip(dataset.episodes[episode].length, dataset.fps, cameras, tuple(plots), tuple(bands))


def _plots(feature: Feature, both: Traces) -> Iterator[tuple[float, Plot]]:
    """A plot for every few dimensions, with the largest difference in it."""
    sides: list[tuple[np.ndarray, str, Style]] = [
        (both.raw, "raw", "solid"),
        (both.converted, "dataset", "dashed"),
        (both.difference, "difference", "residual"),
    ]
    for first in range(0, feature.width, _DIMS_PER_PLOT):
        dims = range(first, min(first + _DIMS_PER_PLOT, feature.width))
        largest = float(both.largest[dims.start : dims.stop].max(initial=0))
        curves = [
            Curve(feature.labels[dim], values[: len(both.converted), dim], name, dim - first, style)
            for dim in dims
            for values, name, style in sides
            if dim < values.shape[1] and (largest or style != "residual")
        ]
        title = feature.key if len(dims) == feature.width else f"{feature.key} {dims[0]}–{dims[-1]}"
        yield largest, Plot(title, tuple(curves), folded=not largest)
