import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robolens
from tests.support.bags import JOINTS, KINDS, Messages, write_bag, write_bags
from tests.support.datasets import arm_episodes, paint, painted, write_dataset
from tests.support.recorded import ACTION, SIZE, STATE, encoded

MAKE = Messages("mcap")
EPISODES = arm_episodes([30, 32, 34])


def arm(seconds=2, rate=10, topic="/joint_states"):
    """Each joint's position is the time of its message."""
    return [(t, topic, MAKE.joints(JOINTS, [t] * 3)) for t in np.arange(seconds * rate + 1) / rate]


def opened(tmp_path, messages, **options):
    return robolens.open_dataset(write_bag(tmp_path / "bag", "mcap", messages), **options)


milliseconds = st.lists(st.integers(0, 3000), min_size=1, max_size=25, unique=True).map(sorted)


@settings(max_examples=25)
@given(
    st.sampled_from(KINDS),
    milliseconds,
    milliseconds,
    milliseconds,
    milliseconds,
    st.sampled_from([4, 10, 25]),
)
def test_each_row_has_the_last_message_at_or_before_its_time(
    tmp_path_factory, kind, arms, grips, commands, shots, fps
):
    make, arms = Messages(kind), [*arms, 3001]
    messages = [
        (t, "/joint_states", make.joints(["a", "b"][:: (-1) ** t], [t, -t][:: (-1) ** t])) for t in arms
    ]
    messages += [(t, "/joint_states", make.joints(["c"], [t])) for t in grips]
    messages += [(t, "/arm/command", make.array([t])) for t in commands]
    messages += [(t, "/top/image_raw", make.image(paint(t, SIZE))) for t in shots]
    path = write_bag(
        tmp_path_factory.mktemp("bag") / "bag", kind, [(t / 1000, *rest) for t, *rest in messages]
    )
    dataset = robolens.open_dataset(path, fps=fps)
    times = range(max(arms[0], grips[0], commands[0], shots[0]), 3002, 1000 // fps)

    def last(sent):
        return [max(t for t in sent if t <= time) for time in times]

    rows = dataset.read(0)
    state = dict(zip(dataset.features[STATE].names, rows[STATE].T.tolist(), strict=True))
    assert state == {"a": last(arms), "b": [-t for t in last(arms)], "c": last(grips)}
    assert rows[ACTION][:, 0].tolist() == last(commands)
    with dataset.pictures(0, "observation.images.top") as pictures:
        frames = [*range(len(times)), *reversed(range(len(times)))]
        assert [painted(pictures.picture(frame)) for frame in frames] == last(shots) + last(shots)[::-1]
    worst = max(time - t for time, t in zip(times, last(commands), strict=True))
    assert f"up to {worst:,} ms stale" in dataset.feature_sources()[ACTION].remark


def test_a_trajectory_gives_what_it_commands_at_each_time_in_the_states_order(tmp_path):
    plan = MAKE.trajectory(JOINTS[::-1], {0: [0, 0, 0], 0.5: [3, 2, 1]})
    goal = MAKE.trajectory(JOINTS[::-1], {0.3: [9, 8, 7]})
    dataset = opened(
        tmp_path, [*arm(), (0, "/arm/joint_trajectory", plan), (1, "/arm/joint_trajectory", goal)]
    )
    action = dataset.read(0)[ACTION]
    assert dataset.features[ACTION].names == tuple(JOINTS)
    assert action[[0, 1, 5, 9, 10, 20]] == pytest.approx(
        np.array([[0, 0, 0], [0.2, 0.4, 0.6], *[[1, 2, 3]] * 2, *[[7, 8, 9]] * 2])
    )


def test_two_arms_are_joined_a_repeated_topic_is_not_and_the_leaders_are_the_action(tmp_path):
    topics = [f"/{who}_{side}/joint_states" for who in ("puppet", "master") for side in ("right", "left")]
    messages = [each for topic in topics for each in arm(topic=topic)] + arm(
        rate=2, topic="/puppet_left/slow/joint_states"
    )
    dataset = opened(tmp_path, messages)
    assert (dataset.roles["state"], dataset.roles["action"]) == (
        (topics[1], topics[0]),
        (topics[3], topics[2]),
    )
    assert dataset.features[STATE].names[2:4] == ("puppet_left_elbow", "puppet_right_base")
    assert "the topic /puppet_left/slow/joint_states" in dataset.unread_content()


def test_the_clock_is_the_slowest_cameras_and_other_topics_can_be_chosen(cli, tmp_path):
    picture = paint(0, SIZE)
    messages = [
        *arm(rate=100),
        *arm(rate=50, topic="/estimate"),
        (0, "/task", MAKE.new("std_msgs/msg/String", "wave")),
    ]
    messages += [(t / 30, "/camera/wrist/color/image_raw", MAKE.image(picture)) for t in range(61)]
    messages += [
        (t / 30, "/camera/wrist/color/image_raw/compressed", MAKE.compressed(encoded(picture)))
        for t in range(61)
    ]
    messages += [(t / 15, "/top/image", MAKE.image(picture)) for t in range(31)]
    messages += [(2, "/episode_success", MAKE.new("std_msgs/msg/Bool", True))]
    vector = MAKE.new("geometry_msgs/msg/Vector3", 1.0, 2.0, 3.0)
    dataset = opened(tmp_path, [*messages, (0, "/ft", MAKE.new("geometry_msgs/msg/Wrench", vector, vector))])
    assert (dataset.fps, dataset.cameras) == (
        15,
        ["observation.images.camera_wrist", "observation.images.top"],
    )
    assert (dataset.episodes[0].tasks, dataset.episodes[0].success) == (("wave",), True)
    use = [
        "--use=action=/estimate",
        "--use=cameras=/camera/wrist/color/image_raw/compressed",
        "--use=others=ft",
    ]
    info = cli("info", tmp_path / "bag", *use, "--json").json
    assert info["fps"] == 30 and {key: each.get("from") for key, each in info["features"].items()} == {
        STATE: ["/joint_states"],
        ACTION: ["/estimate"],
        "observation.images.camera_wrist": ["/camera/wrist/color/image_raw/compressed"],
        "observation.ft": ["/ft"],
        "success": None,
    }


RED, DEPTH = np.full((8, 12, 3), (200, 30, 30), "u1"), np.arange(96).reshape(8, 12) + 1000
YUYV = np.tile(np.array([[85, 103], [85, 203]], "u1"), (8, 6, 1))
INVERSE = struct.pack("<iff", 0, 2000, 500) + encoded(DEPTH.astype("u2"), "PNG")


@pytest.mark.parametrize(
    ("message", "expected", "tolerance"),
    [
        (MAKE.image(RED[..., ::-1].copy(), "bgr8", padding=4), RED, 0),
        (MAKE.image(np.dstack([RED[..., ::-1], RED[..., :1]]), "bgra8"), RED, 0),
        (MAKE.image(RED[..., 0].copy(), "mono8"), RED[..., [0, 0, 0]], 0),
        (MAKE.image(YUYV, "yuv422_yuy2"), RED, 4),
        (MAKE.image(YUYV[..., ::-1].copy(), "yuv422"), RED, 4),
        (MAKE.image(np.tile(np.array([[200, 30], [30, 30]], "u1"), (4, 6)), "bayer_rggb8"), RED, 0),
        (MAKE.image(DEPTH.astype(">u2"), "16UC1"), DEPTH, 0),
        (MAKE.image(DEPTH.astype("f4") / 8, "32FC1"), DEPTH / 8, 0),
        (MAKE.compressed(encoded(RED)), RED, 3),
        (MAKE.compressed(INVERSE, "16UC1; compressedDepth png"), DEPTH, 0),
        (MAKE.compressed(INVERSE, "32FC1; compressedDepth png"), 2000 / (DEPTH - 500), 1e-6),
    ],
    ids=lambda value: getattr(value, "encoding", getattr(value, "format", "")),
)
def test_each_encoding_gives_its_picture(tmp_path, message, expected, tolerance):
    with opened(tmp_path, [*arm(), (0, "/image", message)]).pictures(
        0, "observation.images.camera"
    ) as pictures:
        assert pictures.picture(3).astype(float) == pytest.approx(expected, abs=tolerance)


def test_a_pause_of_an_observed_topic_is_a_fault_that_a_copy_would_hide(cli, tmp_path):
    shots = [(t / 10, "/top/image", MAKE.image(paint(t, SIZE))) for t in range(41) if not 10 < t < 20]
    dataset = opened(tmp_path, [*arm(4), *shots, (0, "/command", MAKE.array([0, 0, 0]))])
    [pause] = [each for each in robolens.check(dataset) if each.severity == "error"]
    assert (pause.check, pause.severity, pause.frames) == ("stale_topic", "error", (10, 19))
    assert "stale_topic" in cli("export", dataset.root, tmp_path / "copy", exit_code=2).stderr
    cli("mark", dataset.root, 0, "keep", "--trim", "20:")
    cli("export", dataset.root, tmp_path / "copy")


def test_a_trim_that_leaves_a_shorter_pause_does_not_hide_it(cli, tmp_path):
    dataset = opened(tmp_path, [each for each in arm(6) if not (1 < each[0] < 2.5 or 4 < each[0] < 5)])
    cli("mark", dataset.root, 0, "keep", "--trim", "30:")
    assert "stale_topic" in cli("export", dataset.root, tmp_path / "copy", exit_code=2).stderr


def test_a_topic_that_begins_late_is_told_and_stops_an_export(cli, tmp_path):
    dataset = opened(tmp_path, [*arm(4), (3, "/command", MAKE.array([0, 0, 0]))])
    assert dataset.frames == 11 and "/command, by 3.0 s" in dataset.findings[0].message
    assert "--accept late_topic" in cli("export", dataset.root, tmp_path / "copy", exit_code=2).stderr


def test_like_arms_are_both_kept_and_a_sensor_is_no_action(tmp_path):
    states = [
        *arm(topic="/alice/joint_states"),
        *arm(topic="/bob/joint_states"),
        (0, "/force/data", MAKE.array(range(6))),
    ]
    assert opened(tmp_path / "a", states).roles["action"] == ()
    commands = [(0, f"/{name}_controller/commands", MAKE.array([1, 2, 3])) for name in ("a", "b")]
    dataset = opened(tmp_path / "b", states + commands)
    assert (dataset.features[STATE].width, dataset.features[ACTION].width) == (6, 6)
    assert [each.check for each in dataset.findings] == ["unnamed_action"]


def test_a_folder_may_have_any_name(tmp_path):
    assert (
        robolens.open_dataset(
            write_bag(tmp_path / "bag", "sqlite", arm()).rename(tmp_path / "take #2? 50%25")
        ).frames
        == 21
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_bag_and_one_without_a_topic_are_findings_and_the_rest_opens(tmp_path, kind):
    write_bags(tmp_path, EPISODES, kind)
    write_bags(tmp_path, {3: EPISODES[0]}, kind, cameras=False)
    file = max(
        (each for each in tmp_path.rglob("take_0*") if each.is_file()), key=lambda each: each.stat().st_size
    )
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    dataset = robolens.open_dataset(tmp_path)
    assert [(each.check, each.episodes) for each in dataset.findings] == [
        ("damaged_file", (0,)),
        ("missing_episode", (3,)),
    ]
    assert [each.name for each in dataset.episodes.values()] == ["take_1", "take_2"]


@pytest.mark.parametrize("kind", ["mcap", "sqlite"])
def test_a_bag_opens_alone_and_without_its_metadata(tmp_path, kind):
    bag = write_bags(tmp_path, EPISODES, kind, cameras=False) / "take_1"
    [file] = bag.glob("take_1*")
    assert [robolens.open_dataset(path).frames for path in (bag, bag / "metadata.yaml", file)] == [32] * 3
    (bag / "metadata.yaml").unlink()
    assert robolens.open_dataset(tmp_path).frames == 96


def test_a_bag_without_joints_is_answered_with_its_topics(tmp_path):
    with pytest.raises(
        robolens.RobolensError, match=r"--use state=TOPIC. It has: /angles \(Float64MultiArray\)"
    ):
        opened(tmp_path, [(t, "/angles", MAKE.array([t, t])) for t in range(5)])
    assert robolens.open_dataset(tmp_path / "bag", use={"state": "/angles"}).read(0)[STATE][
        :, 1
    ].tolist() == [*range(5)]


@pytest.mark.parametrize("other", [["--fps", 5], ["--use", "state=/joint_commands"]])
def test_verdicts_given_on_other_rows_are_not_ignored(cli, tmp_path, other):
    root = write_bags(tmp_path / "bags", EPISODES, cameras=False)
    cli("mark", root, 1, "drop")
    assert "--fps" in cli("export", root, tmp_path / "copy", *other, exit_code=2).stderr
    assert not (tmp_path / "copy").exists()


def test_a_conversion_at_another_rate_is_compared_on_its_clock(tmp_path):
    root = write_bags(tmp_path / "bags", EPISODES, cameras=False)
    write_dataset(
        tmp_path / "copy",
        {id: {key: each[::2] for key, each in rows.items()} for id, rows in EPISODES.items()},
        fps=5,
    )
    assert robolens.verify(root, tmp_path / "copy").ok
