"""Each trainer reads the right rows and pictures from exports, whatever the source's version and codec."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import robolens
from tests.real_trainers.episodes import (
    EPISODES,
    LENGTHS,
    TASKS,
    TRIMMED,
    assert_same_frames,
    assert_scaled_by_mean_and_std,
    column,
    export,
    frames_of,
)
from tests.support import exports
from tests.support.awkward import MODALITY
from tests.support.datasets import CAMERA, write_dataset

KEYFRAMES = {"libsvtav1": 2, "libx264": 10, "libx265": 10, "mpeg4": 10}  # frames between them
MORE_COLUMNS = {
    id: {**columns, "pose": np.random.default_rng(id).normal(size=(LENGTHS[id], 2, 3)).astype("f4")}
    for id, columns in EPISODES.items()
}


@pytest.fixture(scope="module", params=[f"{v} {codec}" for v in ("v2.1", "v3.0") for codec in KEYFRAMES])
def copy_as(request, tmp_path_factory):
    """Exports the source with drops and trims. The H.264 sources also have stills, text and depth."""
    version, codec = request.param.split()
    root = tmp_path_factory.mktemp("exports") / "source"
    video = {"cameras": [CAMERA], "codec": codec, "keyframes": KEYFRAMES[codec]}
    write_dataset(root, MORE_COLUMNS, version=version, tasks=TASKS, **video)
    (root / "meta/modality.json").write_text(MODALITY)
    if codec == "libx264":
        exports.add_stills(root)
        exports.edit_rows(root, lambda t: exports.with_column(t, "remark", pa.array(["fine"] * len(t))))
    if (codec, version) == ("libx264", "v2.1"):
        exports.add_depth_video(root, LENGTHS)
    return cache(lambda format: export(root, root.with_name(format.replace(".", "_")), TRIMMED, format))


def colour_cameras(root):
    return [key for key in (CAMERA, exports.STILLS) if key in robolens.open_dataset(root).cameras]


@pytest.mark.parametrize("backend", ["torchcodec", "pyav"])
def test_lerobot_reads_an_export(lerobot, copy_as, backend):
    root = copy_as("v3.0")
    assert robolens.check(root, trainer="lerobot").ok
    samples = lerobot.call("samples", root=root, horizon=3, backend=backend)
    assert_same_frames(samples, TRIMMED, *colour_cameras(root))
    assert_scaled_by_mean_and_std(samples, TRIMMED)
    np.testing.assert_array_equal(samples["columns/pose"], column(TRIMMED, "pose", MORE_COLUMNS))
    lengths = [len(frames) for _, frames in TRIMMED]
    counted = np.concatenate([np.arange(length) for length in lengths])
    np.testing.assert_array_equal(samples["columns/index"], np.arange(sum(lengths)))
    np.testing.assert_array_equal(samples["columns/frame_index"], counted)
    np.testing.assert_array_equal(samples["columns/episode_index"], np.repeat(range(len(lengths)), lengths))
    np.testing.assert_allclose(samples["columns/timestamp"], counted / 30, atol=1e-6)

    cameras = robolens.open_dataset(root.with_name("source")).cameras
    codes = np.array([exports.depth_of(*each) for each in frames_of(TRIMMED)])
    if exports.DEPTH_STILLS in cameras:
        np.testing.assert_array_equal(samples[f"pictures/{exports.DEPTH_STILLS}"][..., 0], codes)
    if exports.DEPTH_VIDEO in cameras:
        depths = samples[f"pictures/{exports.DEPTH_VIDEO}"][..., 0]
        np.testing.assert_allclose(depths, 3600 * (7.5 / 3.6) ** (codes / 4095) - 3500, atol=0.51)
        np.testing.assert_allclose(samples[f"stats/{exports.DEPTH_VIDEO}/mean"], depths.mean(), rtol=0.01)


def test_openpi_reads_an_export(openpi, copy_as):
    cameras = colour_cameras(root := copy_as("v2.1"))
    assert robolens.check(root, trainer="openpi").ok
    assert_same_frames(openpi.call("samples", root=root, cameras=cameras, horizon=3), TRIMMED, *cameras)


def test_gr00t_reads_an_export(gr00t, copy_as):
    robolens.norm_gr00t(root := copy_as("v2.1"))
    assert robolens.check(root, trainer="gr00t").ok
    assert_same_frames(gr00t.call("samples", root=root, horizon=3), TRIMMED, "top")
