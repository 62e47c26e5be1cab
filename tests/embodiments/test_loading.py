import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robolens import RobolensError, load_embodiment, save_embodiment, summarize_relative
from robolens.datasets.modality import modality_findings
from robolens.embodiments.loading import fitting_tags
from robolens.embodiments.model import ActionGroup, Group
from tests.support.recordings import arm_takes, write_raw
from tests.support.robots import ARM_MODALITY, CONFIG, STATE, arm, moves, robot, tool_path

SAMPLE = Path(__file__).parent / "samples/version_1.json"
SAVED = json.loads(SAMPLE.read_text())


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return arm(tmp_path_factory.mktemp("arm"), episodes=2)


def test_a_folder_stands_for_its_dataset_and_a_wrong_kind_of_argument_is_named(dataset):
    assert load_embodiment(dataset.root) == load_embodiment(dataset)
    with pytest.raises(RobolensError, match="tag or a file, not by 8"):
        summarize_relative(dataset, 8)
    with pytest.raises(RobolensError, match="path of a file"):
        save_embodiment("arm.json", load_embodiment(dataset))


def slices(**spans):
    return {name: {"start": start, "end": end} for name, (start, end) in spans.items()}


def altered(document, path, value):
    """A copy with `value` at `path`; `...` removes what is there."""
    holder = document = copy.deepcopy(document)
    for key in path[:-1]:
        holder = holder[key]
    if value is ...:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return document


def dumped(folder, document):
    (path := folder / "file.json").write_text(json.dumps(document))
    return path


def test_the_first_version_of_the_saved_file_still_opens(dataset):
    embodiment = load_embodiment(dataset, SAMPLE)
    assert embodiment.states[0] == Group("measured", STATE, (2, 1, 0), encoding="mean_std")
    assert embodiment.actions[0] == ActionGroup("arm", "action", (0, 1, 2), "measured", True)
    assert (embodiment.action_steps, embodiment.state_steps) == ((0, 1, 2, 4), (-1, 0))


def test_a_file_of_the_first_release_with_a_pose_opens_whole(tmp_path):
    sample = SAMPLE.with_name("version_1_pose.json")
    dataset = robot(tmp_path / "arm", lambda random: tool_path(random, "xyz_rot6d"), episodes=1)
    embodiment = load_embodiment(dataset, sample)
    assert embodiment.states == (Group("手", STATE, tuple(range(9)), encoding="sin_cos"),)
    assert embodiment.actions == (ActionGroup("eef", "action", tuple(range(9)), "手", True, "xyz_rot6d"),)
    assert save_embodiment(embodiment, tmp_path / "again.json").read_bytes() == sample.read_bytes()


def test_saving_loses_nothing(dataset, tmp_path):
    path = save_embodiment(load_embodiment(dataset, SAMPLE), tmp_path / "new folder/腕.json")
    assert json.loads(path.read_text(encoding="utf-8")) == SAVED


def test_saving_refuses_a_dataset_s_own_file(dataset):
    before = (path := dataset.root / "meta/modality.json").read_bytes()
    with pytest.raises(RobolensError, match="belongs to the dataset"):
        save_embodiment(load_embodiment(dataset), path)
    assert path.read_bytes() == before


def test_a_newer_file_is_neither_read_nor_written_over(dataset, tmp_path):
    before = (path := dumped(tmp_path, SAVED | {"version": 2, "limbs": []})).read_bytes()
    with pytest.raises(RobolensError, match="newer robolens"):
        load_embodiment(dataset, path)
    with pytest.raises(RobolensError, match="newer robolens"):
        save_embodiment(load_embodiment(dataset), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("actions", 0, "dims"), [0, 1, 4], "out of range.* 0 to 3"),
        (("actions", 0, "dims"), [0, 1, 1], "none twice"),
        (("actions", 0, "dims"), [0, 1.5], "whole numbers"),
        (("actions", 0, "dims"), [0, 1], "has 2 dimensions, but its state group 'measured' has 3"),
        (("actions", 0, "pose"), "xyz_rot6d", "a pose written as xyz_rot6d has 9"),
        (("actions", 0, "pose"), "rot6d", "Did you mean 'xyz_rot6d'"),
        (("actions", 0, "state"), None, "relative, but to no state"),
        (("actions", 0, "state"), "mesured", "Did you mean 'measured'"),
        (("actions", 0, "feature"), "actions", "Did you mean 'action'"),
        (("actions", 0, "relativ"), True, "Did you mean 'relative'"),
        (("actions", 0, "relative"), "maybe", "true or false"),
        (("actions", 1, "name"), "arm", "2 action groups are named 'arm'"),
        (("actions", 1, "name"), "__fingerprints__", "two underscores"),
        (("action_steps",), [1, 2], "steps do not line up"),
        (("action_steps",), [0, 2, 1], "must rise"),
        (("action_steps",), [], "from 1 to 1,024"),
        (("action_steps",), list(range(1025)), "from 1 to 1,024"),
        (("action_steps",), [0, 10**12], "within 100,000 frames"),
        (("gr00t",), {"tag": "LIBERO", "modalities": {}}, "Did you mean 'LIBERO_PANDA'"),
        (("gr00t",), {"modalities": {"video": {"steps": [0], "keys": "top"}}}, "a list of names"),
        (
            ("gr00t",),
            {"modalities": {"action": {"steps": [0], "keys": ["a"], "action_configs": [{"rep": "x()"}]}}},
            "RELATIVE",
        ),
        (("format",), ..., "not a saved embodiment"),
    ],
)
def test_a_saved_file_that_cannot_hold_is_refused_with_the_cause(dataset, tmp_path, path, value, message):
    with pytest.raises(RobolensError, match=f"file.json.*{message}"):
        load_embodiment(dataset, dumped(tmp_path, altered(SAVED, path, value)))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("state", "arm", "end"), 5, "'arm' is the slice 0:5, which is out of range"),
        (("state", "arm", "start"), -1, "out of range"),
        (("state", "arm", "start"), 3, "empty"),
        (("state", "arm", "end"), ..., "whole numbers"),
        (("state", "arm"), [0, 3], "must be written as in"),
        (("action", "arm", "original_key"), "actions", "Did you mean 'action'"),
        (("action",), ["arm"], "must be an object"),
    ],
)
def test_a_wrong_modality_file_is_refused_and_is_a_finding(tmp_path, path, value, message):
    dataset = arm(tmp_path, altered(ARM_MODALITY, path, value), episodes=1)
    with pytest.raises(RobolensError, match=f"modality.json.*{message}.*'inferred'"):
        load_embodiment(dataset)
    [finding] = modality_findings(dataset)
    assert finding.severity == "error"
    assert len(load_embodiment(dataset, "Inferred").actions) == 2


def test_an_absent_camera_is_a_finding_but_stops_no_number(tmp_path):
    dataset = arm(tmp_path, ARM_MODALITY | {"video": {"top": {}}}, episodes=1)
    assert "no camera 'observation.images.top'" in modality_findings(dataset)[0].message
    assert load_embodiment(dataset).action("arm").relative


def test_a_modality_file_as_people_save_it_reads_the_same(dataset, tmp_path):
    messy = altered(ARM_MODALITY, ("state", "arm"), {"start": "0", "end": 3.0, "original_key": None, "x": 1})
    (path := tmp_path / "modality.json").write_text(json.dumps(messy, indent=1), "utf-16", newline="\r\n")
    assert load_embodiment(dataset, path) == load_embodiment(dataset)


def test_a_scalar_column_is_taken_whole_and_a_nested_one_by_rows(tmp_path):
    state = {"grip": {"start": 6, "end": 7, "original_key": "grip"}, "second": {"start": 1, "end": 2}}
    columns = {STATE: np.ones((5, 2, 3)), "grip": np.ones(5), "action": np.ones((5, 3))}
    dataset = robot(
        tmp_path, lambda random: columns, modality={"state": state, "action": slices(second=(0, 3))}
    )
    assert load_embodiment(dataset).states == (Group("grip", "grip", (0,)), Group("second", STATE, (3, 4, 5)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"gripper"]', '"hand"]', "no action group 'hand' in .*modality.json. Choose from: arm, gripper"),
        (
            "ActionFormat.DEFAULT",
            'ActionFormat.DEFAULT, "gripper"',
            "3 dimensions, but its state group 'gripper' has 1",
        ),
        ("ActionType.NON_EEF", "ActionType.EEF", "a pose written as matrix has 16"),
        ("delta_indices=[0]", "delta_indices=[-1]", "last state step is -1 and the first action step is 0"),
    ],
)
def test_a_config_that_does_not_fit_is_refused_with_the_cause(dataset, tmp_path, old, new, message):
    (path := tmp_path / "config.py").write_text(CONFIG.replace(old, new))
    with pytest.raises(RobolensError, match=message):
        load_embodiment(dataset, path)


def test_a_config_runs_only_when_that_is_allowed(dataset, tmp_path):
    (path := tmp_path / "config.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{CONFIG}")
    with pytest.raises(RobolensError, match="only when it is named on the command line"):
        load_embodiment(dataset, str(path), run_config=False)
    assert not (tmp_path / "ran").exists()
    embodiment = load_embodiment(dataset, str(path), horizon=5)
    assert (tmp_path / "ran").exists()
    assert [(g.state, g.relative) for g in embodiment.actions] == [("arm", True), ("gripper", False)]
    assert embodiment.config.action.steps == embodiment.action_steps == (0, 1, 2, 3, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "UNITREE_G2"}, "Did you mean 'UNITREE_G1'"),
        ({"source": "absent.json"}, "absent.json does not exist"),
        ({"source": ""}, "is not a path"),
        ({"source": "UNITREE_G1"}, "no action group 'left_arm'"),
        ({"horizon": 0}, "from 1 to 1,024"),
        ({"horizon": 10**12}, "from 1 to 1,024"),
    ],
)
def test_what_names_no_embodiment_is_refused(dataset, options, message):
    with pytest.raises(RobolensError, match=message):
        load_embodiment(dataset, **options)


def test_a_tag_needs_the_modality_file(tmp_path):
    with pytest.raises(RobolensError, match=r"modality\.json does not exist"):
        load_embodiment(arm(tmp_path, modality=None, episodes=1), "LIBERO_PANDA")


def test_a_tag_s_deltas_are_not_paired_with_their_namesakes(tmp_path):
    def episode(random):
        state, action = moves(random, 7)
        return state, np.hstack([(action - state)[:, :6], action[:, 6:]])

    each = slices(
        **{name: (at, at + 1) for at, name in enumerate(["x", "y", "z", "roll", "pitch", "yaw", "gripper"])}
    )
    dataset = robot(tmp_path, episode, modality={"state": each, "action": each})
    assert fitting_tags(dataset) == ["LIBERO_PANDA"]
    assert [g.name for g in load_embodiment(dataset, "libero_sim").actions if g.state] == ["gripper"]
    with pytest.raises(RobolensError, match="No action group of the embodiment LIBERO_PANDA is relative"):
        summarize_relative(dataset, "libero_sim")


def test_groups_with_other_names_pair_by_motion_and_a_lone_quaternion_does_not(tmp_path):
    modality = {"state": slices(tip=(0, 3), turn=(3, 7)), "action": slices(goal=(0, 3), turn=(3, 7))}
    dataset = robot(tmp_path, lambda random: tool_path(random, "xyz_quat_xyzw"), modality=modality)
    assert [group.state for group in load_embodiment(dataset).actions] == ["tip", None]


def test_another_key_takes_the_place_of_the_embodiment_s_own(tmp_path):
    keys = (STATE, "action", "leader")
    dataset = robot(tmp_path, lambda random: dict.fromkeys(keys, moves(random, 4)[0]), modality=ARM_MODALITY)
    saved = load_embodiment(dataset, SAMPLE)
    expected = tuple(replace(group, feature="leader") for group in saved.actions)
    assert load_embodiment(dataset, saved, action_key="leader").actions == expected
    assert {group.feature for group in load_embodiment(dataset, action_key="leader").actions} == {"leader"}


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [found for key, child in children for found in [(*path, key), *places(child, (*path, key))]]


ODD = [
    ...,
    None,
    True,
    -1,
    0,
    2,
    1e300,
    10**30,
    float("nan"),
    "",
    "arm",
    "action",
    "timestamp",
    [],
    [[]],
    [0],
    {},
    {"a": 1},
]
RICH_MODALITY = altered(ARM_MODALITY, ("action", "arm", "original_key"), "action") | {
    "video": {"top": {"original_key": "top"}},
    "annotation": {"task": {"original_key": "task_index"}},
}


@pytest.mark.parametrize("document", [SAVED, RICH_MODALITY], ids=["saved", "modality"])
def test_a_mutated_file_gives_a_result_or_one_of_our_errors(tmp_path, document):
    dataset, outcomes = arm(tmp_path, episodes=1), set()
    path = dataset.root / "meta/modality.json"

    @settings(max_examples=200)
    @given(st.sampled_from(places(document)), st.sampled_from(ODD), st.none() | st.integers(0, 300))
    def mutate(place, value, cut):
        path.write_text(json.dumps(altered(document, place, value))[:cut])
        assert all("modality.json" in finding.message for finding in modality_findings(dataset))
        try:
            outcomes.add(type(summarize_relative(dataset, path, horizon=1)).__name__)
        except RobolensError:
            outcomes.add("refused")

    mutate()
    assert outcomes == {"Summaries", "refused"}


def test_a_mutated_config_gives_a_result_or_one_of_our_errors(dataset, tmp_path):
    path, outcomes = tmp_path / "config.py", set()
    targets = [
        "[0]",
        "list(range(8))",
        '["arm"]',
        '"ABSOLUTE"',
        "ActionType.NON_EEF",
        '"state"',
        '"action"',
        "config,",
    ]

    @settings(max_examples=25)
    @given(
        st.sampled_from(targets),
        st.sampled_from(["None", "[]", "'arm'", "[10**30]", "{}", "[-1, 0]", "(", "\0"]),
    )
    def mutate(old, new):
        path.write_text(CONFIG.replace(old, new))
        try:
            outcomes.add(type(load_embodiment(dataset, path)).__name__)
        except RobolensError:
            outcomes.add("refused")

    mutate()
    assert outcomes == {"Embodiment", "refused"}


def test_an_embodiment_shows_as_a_table_with_its_names_as_text(dataset):
    embodiment = load_embodiment(dataset, SAMPLE)
    assert embodiment.to_frame().loc["arm"].tolist()[:4] == ["action", "0-2", "measured", "relative"]
    assert "&lt;b&gt;" in replace(embodiment, name="<b>")._repr_html_()


def test_a_raw_recording_uses_its_own_modality_file(tmp_path):
    write_raw(tmp_path, arm_takes((12, 12), joints=6, cameras=[]))
    halves = {"near": (0, 3), "far": (3, 6)}
    groups = {name: {"start": a, "end": b} for name, (a, b) in halves.items()}
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/modality.json").write_text(json.dumps({"state": groups, "action": groups}))
    states = load_embodiment(tmp_path).states
    assert [(each.name, each.dims) for each in states] == [("near", (0, 1, 2)), ("far", (3, 4, 5))]
