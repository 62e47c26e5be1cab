import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import robolens
from tests.support.datasets import edit_json
from tests.support.recordings import STATE, Take, arm_takes, delayed, faithful, write_converted, write_raw

TAKES = arm_takes()
ROWS = [faithful(take) for take in TAKES]
SWAPPED_ARMS = np.roll(np.arange(14), 7)


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return write_raw(tmp_path_factory.mktemp("rows") / "raw", TAKES)


@pytest.fixture
def verify(raw, tmp_path):
    def run(episodes, version="v2.1", recording=raw, **options):
        return robolens.verify(recording, write_converted(tmp_path / "out", episodes, version), **options)

    return run


def both(change):
    return lambda rows, joints: rows.but(state=change(rows.state), action=change(rows.action))


def kinds(result):
    return [each.check for each in result.findings]


PLANTED = {
    "not shifted": (
        "action_not_shifted",
        "joints[t] instead of joints[t + 1]",
        lambda r, j: r.but(action=j[:-1]),
    ),
    "shifted twice": (
        "action_shifted_twice",
        "joints[t + 2]",
        lambda r, j: r.but(action=delayed(r.action, -1)),
    ),
    "rolled": ("action_shifted_twice", "shifted twice", lambda r, j: r.but(action=np.roll(r.action, -1, 0))),
    "far": ("action_shifted", "joints[t + 6]", lambda r, j: r.but(action=delayed(r.action, -5))),
    "state ahead": ("state_shifted", "joints[t + 1] instead of joints[t]", lambda r, j: r.but(state=j[1:])),
    "state behind": ("state_shifted", "joints[t - 2]", lambda r, j: r.but(state=delayed(r.state, 2))),
    "both behind": ("state_shifted", "the action with it", both(lambda values: delayed(values, 1))),
    "exchanged": ("state_action_swapped", "swapped", lambda r, j: r.but(state=r.action, action=r.state)),
    "arms": ("joints_permuted", "hold the source's 7, 8, 9", both(lambda v: v[:, SWAPPED_ARMS])),
    "two joints": (
        "joints_permuted",
        "0, 1 hold the source's 1, 0",
        both(lambda v: v[:, [1, 0, *range(2, 14)]]),
    ),
    "degrees": ("degrees_for_radians", "dimensions 0-13", both(np.degrees)),
    "but grippers": (
        "degrees_for_radians",
        "dimensions 0-5, 7-12",
        both(lambda v: np.where(np.arange(14) % 7 == 6, v, np.degrees(v))),
    ),
    "radians": ("radians_for_degrees", "radians for degrees", both(np.radians)),
    "sign": ("sign_flipped", "dimension 3", both(lambda v: np.where(np.arange(14) == 3, -v, v))),
    "deltas": ("action_is_delta", "step", lambda r, j: r.but(action=r.action - r.state)),
    "half": ("values_rounded", "half precision", both(lambda v: v.astype("f2"))),
    "decimals": ("values_rounded", "3 decimals", both(lambda v: v.round(3))),
    "scale": (
        "values_rescaled",
        "2 × source - 1",
        both(lambda v: np.where(np.arange(14) == 6, 2 * v - 1, v)),
    ),
    "narrow": ("width_mismatch", "12 dimensions", both(lambda v: v[:, :12])),
    "task": ("task_mismatch", "'fold towel 0'", lambda r, j: r.but(task="wipe the table")),
}


@pytest.mark.parametrize("version", ["v2.0", "v2.1", "v3.0"])
def test_a_faithful_conversion_passes(verify, version):
    result = verify(ROWS, version)
    assert (result.ok, result.findings, result.frames) == (True, (), 29 + 25 + 33 + 27)
    assert result.to_frame()["folder"].tolist() == ["0001", "0002", "0003", "0004"]


@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_in_every_episode_is_one_finding_with_its_cause(verify, fault):
    check, words, plant = PLANTED[fault]
    [finding] = verify([plant(rows, take.joints) for rows, take in zip(ROWS, TAKES, strict=True)]).findings
    assert (finding.check, finding.severity, finding.episodes) == (check, "error", (0, 1, 2, 3))
    assert words in finding.message


@pytest.mark.parametrize("fault", ["not shifted", "state ahead", "arms", "degrees", "task"])
def test_a_fault_in_one_episode_names_that_episode(verify, fault):
    check, _, plant = PLANTED[fault]
    result = verify([*ROWS[:2], plant(ROWS[2], TAKES[2].joints), ROWS[3]], "v3.0")
    assert [(each.check, each.episode) for each in result.findings] == [(check, 2)]
    assert [each.ok for each in result.episodes] == [True, True, False, True]


@pytest.mark.parametrize(
    ("cut", "check"),
    [
        (lambda j: (j, j), "action_not_shifted"),
        (lambda j: (j[:-2], j[2:]), "action_shifted_twice"),
        (lambda j: (j[1:-1], j[2:]), "state_shifted"),
        (lambda j: (np.delete(j[:-1], 9, 0), np.delete(j[1:], 9, 0)), "frames_dropped"),
        (lambda j: (j[:-4], j[1:-3]), "frame_count"),
    ],
)
def test_a_cause_that_changes_the_count_of_frames_comes_before_that_count(verify, cut, check):
    sides = [dict(zip(("state", "action"), cut(take.joints), strict=True)) for take in TAKES]
    result = verify([rows.but(**each) for rows, each in zip(ROWS, sides, strict=True)])
    assert kinds(result) == list(dict.fromkeys([check, "frame_count"]))


def test_the_first_bad_frame_their_number_and_the_largest_difference_are_reported(verify):
    action = ROWS[1].action.copy()
    action[[7, 9, 20], [2, 5, 2]] += 0.01, -0.25, 0.02
    result = verify([ROWS[0], ROWS[1].but(action=action), *ROWS[2:]])
    [finding] = result.findings
    assert (finding.check, finding.episode, finding.frames) == ("values_differ", 1, (7, 20))
    assert (finding.feature, finding.dimension) == ("action", 5)
    assert "first at frame 7, in 3 of 25 frames, by up to 0.25 (action[5])" in finding.message
    assert result.episodes[1].first_bad_frame == 7


@pytest.mark.parametrize(
    ("error", "atol", "ok"), [(9e-6, 1e-5, True), (2e-5, 1e-5, False), (5e-4, 1e-3, True), (np.nan, 1, False)]
)
def test_the_tolerance_is_that_of_allclose(verify, error, atol, ok):
    state = ROWS[0].state.copy()
    state[0, 0] += error
    assert np.allclose(state.astype("f4"), ROWS[0].state, atol=atol) == ok
    assert verify([ROWS[0].but(state=state), *ROWS[1:]], atol=atol).ok == ok


def test_one_bad_frame_of_a_still_robot_is_no_shift(tmp_path, verify):
    joints = np.ones((20, 3))
    joints[-1] = 2
    take = Take(joints)
    state = joints[:-1].copy()
    state[-1] = 3
    result = verify([faithful(take).but(state=state)], recording=write_raw(tmp_path / "still", [take]))
    assert kinds(result) == ["values_differ"]


def test_two_faults_at_once_are_both_named(verify):
    result = verify([rows.but(state=np.degrees(rows.state), action=np.degrees(rows.state)) for rows in ROWS])
    assert kinds(result) == ["action_not_shifted", "degrees_for_radians"]


@pytest.mark.parametrize(
    ("order", "checks", "words"),
    [
        ([1, 2, 3], ["episode_skipped"], "no episode holds folder 0001"),
        ([0, 2, 3], ["episode_skipped"], "no episode holds folder 0002"),
        ([0, 1, 2], ["episode_skipped"], "4 episodes, the dataset 3"),
        ([0, 3], ["episode_skipped"], "0002, 0003"),
        ([0, 2, 1, 3], ["episodes_out_of_order"], "episode 1 holds folder 0003, episode 2 holds folder 0002"),
        ([3, 0, 1, 2], ["episodes_out_of_order"], "episode 0 holds folder 0004"),
        ([0, 1, 1, 2, 3], ["episode_duplicated"], "episode 2 repeats episode 1"),
        ([0, 1, 1, 3], ["episode_duplicated", "episode_skipped"], "episode 2 repeats episode 1"),
        ([0, 3, 2], ["episode_skipped", "episodes_out_of_order"], "0002"),
    ],
)
def test_misplaced_episodes_are_one_finding_and_no_cascade(verify, order, checks, words):
    result = verify([ROWS[at] for at in order], "v3.0")
    assert kinds(result) == checks
    assert words in result.findings[0].message
    assert [e.folder for e in result.episodes if e.episode is not None] == [f"000{at + 1}" for at in order]


@pytest.mark.parametrize("position", [1, 4])
def test_an_episode_from_elsewhere_is_named(verify, position):
    stranger = ROWS[0].but(state=ROWS[0].state[::-1], action=ROWS[0].action[::-1])
    result = verify([*ROWS[:position], stranger, *ROWS[position:]])
    assert [(each.check, each.episode) for each in result.findings] == [("episode_extra", position)]


@pytest.mark.parametrize("fault", ["not shifted", "degrees", "arms"])
def test_a_skipped_episode_is_found_beneath_another_fault(verify, fault):
    check, _, plant = PLANTED[fault]
    assert kinds(verify([plant(ROWS[at], TAKES[at].joints) for at in (0, 2, 3)])) == [
        "episode_skipped",
        check,
    ]


@pytest.mark.parametrize(
    ("order", "checks"),
    [
        ([2, 3, 0, 1], []),
        ([0, 1, 2, 3], ["numeric_folder_order"]),
        ([0, 2, 3], ["episode_skipped", "numeric_folder_order"]),
    ],
)
def test_numeric_order_is_tried_where_text_order_does_not_fit(tmp_path, verify, order, checks):
    recording = write_raw(tmp_path / "unpadded", TAKES, names=["8", "9", "10", "11"])
    result = verify([ROWS[at] for at in order], recording=recording)
    assert (kinds(result), result.ok) == (checks, len(order) == 4)


@pytest.mark.parametrize("shift", [0, 3])
def test_other_layouts_are_covered_by_options(tmp_path, shift):
    takes = arm_takes(joints=5)
    raw = write_raw(tmp_path / "raw", takes, array="qpos")
    episodes = [
        faithful(t).but(state=t.joints[: len(t.joints) - shift], action=t.joints[shift:]) for t in takes
    ]
    converted = write_converted(tmp_path / "out", episodes, keys=("state", "actions"))
    assert robolens.verify(raw, converted, array="qpos", action_shift=shift).findings == ()
    unnamed = robolens.verify(raw, converted, action_shift=shift)
    assert "no array 'joints', only qpos" in unnamed.findings[0].message
    assert kinds(unnamed)[-1] == "nothing_checked"


def test_damaged_raw_files_are_findings_and_the_rest_is_still_checked(raw, tmp_path, verify):
    copy = shutil.copytree(raw, tmp_path / "copy")
    paths = [
        copy / name
        for name in (
            "0001/metadata.json",
            "0002/lowdim/head/0000000004.npz",
            "0003/lowdim/head/0000000033.npz",
        )
    ]
    paths[0].write_text("{")
    paths[1].write_bytes(b"junk")
    paths[2].unlink()
    result = verify([ROWS[0], ROWS[1].but(state=np.degrees(ROWS[1].state)), *ROWS[2:]], recording=copy)
    assert kinds(result) == [
        "degrees_for_radians",
        "broken_metadata",
        "broken_npz",
        "missing_npz",
        "task_not_compared",
    ]
    assert [each.path for each in result.findings[1:4]] == list(map(str, paths))
    assert [each.outcomes["source"] for each in result.episodes] == ["damaged"] * 3 + ["ok"]


def test_a_folder_with_no_numbers_keeps_its_place(raw, tmp_path, verify):
    copy = shutil.copytree(raw, tmp_path / "copy")
    shutil.rmtree(copy / "0002/lowdim")
    result = verify(ROWS, recording=copy)
    assert [(each.check, each.episode) for each in result.findings] == [("missing_npz", 1)]
    assert result.episodes[1].outcomes[STATE] == "not checked"


@pytest.mark.parametrize("lost", [[1], [0, 1, 2, 3]])
def test_unreadable_rows_are_not_called_skipped(raw, tmp_path, lost):
    converted = write_converted(tmp_path / "out", ROWS)
    for id in lost:
        (converted / f"data/chunk-000/episode_00000{id}.parquet").write_bytes(b"PAR1")
    result = robolens.verify(raw, converted)
    assert [each.episode for each in result.findings if each.path] == lost
    assert "episode_skipped" not in kinds(result)
    assert sum(each.ok for each in result.episodes) == 4 - len(lost)


def test_rows_must_name_a_task_that_exists(raw, tmp_path):
    converted = write_converted(tmp_path / "out", ROWS)
    (converted / "meta/tasks.jsonl").write_text('{"task_index": 0, "task": "fold towel 0"}\n')
    assert [(f.check, f.episode) for f in robolens.verify(raw, converted).findings] == [
        ("task_missing", 1),
        ("task_missing", 3),
    ]
    for path in converted.rglob("*.parquet"):
        pq.write_table(pq.read_table(path).drop_columns("task_index"), path)
    assert "no task_index" in robolens.verify(raw, converted).findings[0].message


@pytest.mark.parametrize("name", ["total_episodes", "total_frames"])
def test_the_totals_that_a_trainer_reads_must_be_right(raw, tmp_path, name):
    converted = write_converted(tmp_path / "out", ROWS)
    edit_json(converted / "meta/info.json", lambda info: info.update({name: 5}))
    [finding] = robolens.verify(raw, converted).findings
    assert f"{name} 5" in finding.message


def test_episodes_are_found_in_any_chunk(raw, tmp_path):
    converted = write_converted(tmp_path / "out", ROWS)
    edit_json(converted / "meta/info.json", lambda info: info.update(chunks_size=2))
    (converted / "data/chunk-001").mkdir()
    for name in ("episode_000002.parquet", "episode_000003.parquet"):
        (converted / "data/chunk-000" / name).rename(converted / "data/chunk-001" / name)
    assert robolens.verify(raw, converted).findings == ()
