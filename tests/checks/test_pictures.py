"""`--deep`, on videos of three discs that each follow one joint."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from robolens import check, running
from tests.support.damage import errors, named, only, v2_rows, v2_video
from tests.support.datasets import CAMERA, SIZE, edit_json, write_dataset, write_video

FRAMES = 120
DEEP = {
    "frozen_picture",
    "frozen_camera",
    "black_picture",
    "leftover_picture",
    "video_lag",
    "repeated_pictures",
}


def moves(seed, rest=None):
    """`[frames, 3]` from 0 to 1: eased moves of uneven length, all held still over `rest`."""
    random = np.random.default_rng(seed)
    clock = np.cumsum([0 if rest and rest[0] < frame <= rest[1] else 1 for frame in range(FRAMES)])
    joints = []
    for _ in range(3):
        knots = np.cumsum([0, *random.integers(12, 30, 11)])
        place = np.interp(clock, knots, np.arange(12))
        eased = np.floor(place) + (1 - np.cos(np.pi * (place % 1))) / 2
        joints.append(np.interp(eased, np.arange(12), random.uniform(0, 0.4, 12) + 0.6 * (np.arange(12) % 2)))
    return np.stack(joints, axis=1) if seed % 2 else 1 - np.stack(joints, axis=1)


def drawn(joints, seen=(0, 1, 2)):
    rows, columns = np.mgrid[: SIZE[0], : SIZE[1]]
    grey = np.full((len(joints), *SIZE), 60.0) + columns / 4
    for joint in seen:
        away = np.hypot(rows - 16 - 32 * joint, columns - 14 - 100 * joints[:, joint, None, None])
        grey += 150 * np.clip(12 - away, 0, 1)
    return np.repeat(grey.astype(np.uint8)[..., None], 3, axis=3)


def recorded(root, states, videos, version="v2.1", **options):
    episodes = {
        id: dict.fromkeys(("observation.state", "action"), s.astype("f4")) for id, s in enumerate(states)
    }
    write_dataset(root, episodes, version=version, cameras=(CAMERA,), per_file=len(states))
    if version == "v3.0":
        write_video(next(root.rglob("*.mp4")), np.concatenate(videos), **options)
    else:
        for id, pictures in enumerate(videos):
            write_video(root / v2_video(id), pictures, **options)
    return root


def shifted(pictures, frames):
    return pictures[np.clip(np.arange(len(pictures)) - frames, 0, len(pictures) - 1)]


@pytest.fixture(scope="module", autouse=True)
def one_decoder():
    """Starting a decoder costs more than these videos do."""
    with running(workers=1):
        yield


@pytest.fixture(scope="module")
def states():
    return [moves(seed, rest=(40, 80) if seed == 0 else None) for seed in range(8)]


@pytest.fixture(scope="module")
def videos(states):
    return [drawn(state) for state in states]


@pytest.fixture(scope="module", params=["v2.1", "v3.0"])
def spoiled(request, states, videos, tmp_path_factory):
    videos = [pictures.copy() for pictures in videos]
    videos[1][50:76] = videos[1][50]
    videos[2][30:45] = 0
    videos[3][0] = videos[2][-1]
    videos[4] = shifted(videos[4], 4)
    videos[5] = shifted(videos[5], -3)
    videos[6] = videos[6][np.arange(FRAMES) // 2 * 2]
    options = {"codec": "libsvtav1", "keyframes": 2} if request.param == "v3.0" else {}
    root = recorded(tmp_path_factory.mktemp("spoiled"), states, videos, request.param, **options)
    return check(root, deep=True)


def test_the_healthy_twin_has_nothing_though_robot_and_picture_rest_together(tmp_path, states, videos):
    findings = check(recorded(tmp_path, states, videos), deep=True)
    assert findings.ok
    assert not DEEP & {finding.check for finding in findings}


@pytest.mark.parametrize(
    ("name", "episode", "frames"),
    [
        ("frozen_picture", 1, (50, 75)),
        ("black_picture", 2, (30, 44)),
        ("leftover_picture", 3, (0, 0)),
        ("repeated_pictures", 6, None),
    ],
)
def test_each_fault_is_found_at_its_frames_and_nowhere_else(spoiled, name, episode, frames):
    finding = only(spoiled, name)
    assert (finding.episode, finding.feature) == (episode, CAMERA)
    assert finding.frames == (pytest.approx(frames, abs=1) if name == "frozen_picture" else frames)


def test_video_that_lags_and_video_that_leads_are_measured(spoiled):
    finding = only(spoiled, "video_lag")
    assert finding.episodes == (4, 5)
    assert "lag by about 4 frames (133 ms) (episode 4)" in finding.message
    assert "lead by about 3 frames (100 ms)" in finding.details[0]


def test_a_lag_that_all_share_is_told_once(tmp_path, states, videos):
    root = recorded(tmp_path, states[1:4], [shifted(pictures, 6) for pictures in videos[1:4]])
    finding = only(check(root, deep=True), "video_lag")
    assert (finding.episodes, finding.severity) == ((), "warning")
    assert "lag by about 6 frames" in finding.message


def test_a_camera_may_rest_while_joints_that_it_does_not_see_move(tmp_path):
    states = [np.column_stack([moves(seed, (30, 90))[:, 0], moves(seed + 9)[:, 1:]]) for seed in range(3)]
    findings = check(recorded(tmp_path, states, [drawn(state, seen=[0]) for state in states]), deep=True)
    assert not DEEP & {finding.check for finding in findings}


def test_a_camera_that_dies_for_good_is_frozen(tmp_path, states, videos):
    dying = videos[3][np.minimum(np.arange(FRAMES), 60)]
    finding = only(check(recorded(tmp_path, states[1:4], [*videos[1:3], dying]), deep=True), "frozen_picture")
    assert (finding.episode, finding.frames[1]) == (2, FRAMES - 1)


def test_a_camera_that_never_changes_is_one_line(tmp_path, states, videos):
    root = recorded(tmp_path, states[:2], [pictures[[0] * FRAMES] for pictures in videos[:2]])
    assert only(check(root, deep=True), "frozen_camera").episodes == (0, 1)


def test_a_recording_cut_into_episodes_has_no_leftovers(tmp_path, states, videos):
    parts = [slice(0, 40), slice(40, 80), slice(80, 120)]
    root = recorded(tmp_path, [states[1][part] for part in parts], [videos[1][part] for part in parts])
    assert not DEEP & {finding.check for finding in check(root, deep=True)}


def test_damage_in_the_middle_of_a_video_needs_deep(tmp_path, states, videos):
    path = recorded(tmp_path, states[1:2], videos[1:2]) / v2_video(0)
    data = bytearray(path.read_bytes())
    middle = (data.index(b"mdat") + data.index(b"moov")) // 2
    data[middle : middle + 600] = b"\xff" * 600
    path.write_bytes(data)
    assert check(tmp_path).ok
    first, last = only(check(tmp_path, deep=True), "damaged_picture").frames
    assert 0 < first <= last < FRAMES - 1


def test_pictures_stored_in_the_rows_are_checked_too(tmp_path, states, videos):
    root = write_dataset(tmp_path, {0: {"observation.state": states[1], "action": states[1]}})
    stills = []
    for picture in videos[1]:
        Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG")
        stills.append({"bytes": buffer.getvalue(), "path": None})
    stills[20:50] = [stills[20]] * 30
    stills[99] = {"bytes": b"not a picture", "path": None}
    pq.write_table(
        pq.read_table(root / v2_rows(0)).append_column(CAMERA, pa.array(stills)), root / v2_rows(0)
    )
    camera = {"dtype": "image", "shape": [100, 128, 3], "names": ["height", "width", "channels"]}
    edit_json(root / "meta/info.json", lambda info: info["features"].update({CAMERA: camera}))
    assert errors(check(root)) == {"picture_size"}
    findings = check(root, deep=True)
    assert only(findings, "damaged_picture").frames == (99, 99)
    assert [finding.frames[1] for finding in named(findings, "frozen_picture")] == [49]
