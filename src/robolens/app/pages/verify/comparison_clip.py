"""A converted episode and its source as one clip for the player."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from robolens.app.player.clip import Band, Camera, Clip, Curve, Plot, Style
from robolens.datasets.features import Feature
from robolens.verification.causes import mismatch_findings
from robolens.verification.conversion import short_name
from robolens.verification.differences import GAIN, DifferencePictures, FeatureDifference, feature_differences
from robolens.verification.result import EpisodeOutcome, Verification

_DIMS_PER_PLOT = 7


def comparison_clip(result: Verification, outcome: EpisodeOutcome, camera: str | None) -> Clip:
    """The source's `camera`, the converted one and their difference, above the curves, worst first."""
    dataset, episode, source = result.dataset, outcome.episode, outcome.source
    assert episode is not None and source
    differences = feature_differences(dataset, episode, source, result.conversion)
    measured = [each for key in differences for each in _plots(dataset.features[key], differences[key])]
    plots = [plot for _, plot in sorted(measured, key=lambda each: -each[0])]
    plots[0] = replace(plots[0], folded=False)
    bands = [
        Band(
            f"{short_name(each.column)}: {each.cause.label}",
            each.frames,
            mismatch_findings([each], dataset.features)[0].text,
            "error",
        )
        for each in outcome.mismatches
    ]
    cameras: tuple[Camera, ...] = ()
    if camera is not None:
        raw = partial(source.pictures, camera)
        converted = partial(dataset.pictures, episode, result.conversion.cameras[camera])
        cameras = (
            Camera("raw", raw, f"raw {short_name(camera)}"),
            Camera("converted", converted),
            Camera("difference", lambda: DifferencePictures(raw(), converted()), f"difference × {GAIN}"),
        )
    return Clip(dataset.episodes[episode].length, dataset.fps, cameras, tuple(plots), tuple(bands))


def _plots(feature: Feature, values: FeatureDifference) -> Iterator[tuple[float, Plot]]:
    """A plot for every few dimensions, each with the largest difference in it."""
    sides: list[tuple[np.ndarray, str, Style]] = [
        (values.source, "raw", "solid"),
        (values.converted, "dataset", "dashed"),
        (values.difference, "difference", "residual"),
    ]
    for first in range(0, feature.width, _DIMS_PER_PLOT):
        dims = range(first, min(first + _DIMS_PER_PLOT, feature.width))
        largest = float(values.largest[dims.start : dims.stop].max(initial=0))
        curves = [
            Curve(feature.labels[dim], side[: len(values.converted), dim], name, dim - first, style)
            for dim in dims
            for side, name, style in sides
            if dim < side.shape[1] and (largest or style != "residual")
        ]
        title = feature.key if len(dims) == feature.width else f"{feature.key} {dims[0]}–{dims[-1]}"
        yield largest, Plot(title, tuple(curves), folded=not largest)
