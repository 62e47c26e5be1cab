import copy
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens import RobolensError, norm_gr00t, norm_lerobot, open_dataset
from robolens.trainers.stored import stored_findings
from tests.support.damage import named
from tests.support.datasets import edit_json
from tests.support.norms import episodes_of, load, messages, rows_of, write_arm
from tests.support.robots import STATE

STATS = "meta/stats.json"


def shift(root, field, dim, share, key="action"):
    """Move a stored value by that share of its dimension's range."""

    def change(stats):
        stats[key][field][dim] += share * (stats[key]["max"][dim] - stats[key]["min"][dim])

    edit_json(root / STATS, change)


@pytest.mark.parametrize(("share", "severities"), [(0.011, ["error"]), (-0.009, ["note"]), (1e-5, [])])
@pytest.mark.parametrize("field", ["mean", "q99"])
def test_a_difference_matters_past_one_percent_of_the_range(arm, field, share, severities):
    norm_lerobot(arm)
    shift(arm, field, 2, share)
    found = named(norm_lerobot(arm, check=True).findings, "stats_differ")
    assert [(f.severity, f.feature, f.dimension) for f in found] == [(s, "action", 2) for s in severities]


def test_each_dimension_is_named_with_both_values(arm):
    norm_lerobot(arm)
    edit_json(
        arm / STATS, lambda stats: stats[STATE].update(max=[7, None, float("inf"), stats[STATE]["max"][3]])
    )
    found = {f.dimension: f.message for f in named(norm_lerobot(arm, check=True).findings, "stats_differ")}
    assert found.keys() == {0, 1, 2}
    assert found[0].startswith(f"shoulder of {STATE}")
    assert f"max is stored as 7, true {rows_of(episodes_of(), STATE)[:, 0].max():.3g}" in found[0]
    assert "stored as NaN" in found[1]


def test_float32_noise_on_a_constant_is_no_difference_but_another_value_is(tmp_path):
    episodes = episodes_of()
    for columns in episodes.values():
        columns["action"][:, 0] = 250
    root = write_arm(tmp_path / "arm", episodes)
    norm_lerobot(root)
    edit_json(root / STATS, lambda stats: stats["action"]["mean"].__setitem__(0, 250.02))
    assert norm_lerobot(root, check=True).findings.ok
    edit_json(root / STATS, lambda stats: stats["action"]["mean"].__setitem__(0, 251))
    assert not norm_lerobot(root, check=True).findings.ok


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda entry: entry.update(count=[570]), "count is 570, but the frames give 574"),
        (lambda entry: entry.update(std=[1, 2, 3]), "shape [4]"),
        (lambda entry: entry.pop("q10"), "has no q10"),
    ],
)
def test_a_stale_or_incomplete_entry_is_an_error(arm, change, said):
    norm_lerobot(arm)
    edit_json(arm / STATS, lambda stats: change(stats["action"]))
    assert said in messages(norm_lerobot(arm, check=True).findings, severity="error")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_only_we_can_read_is_compared_and_mended(arm, encoding):
    norm_lerobot(arm)
    plain = (arm / STATS).read_bytes()
    (arm / STATS).write_text(plain.decode(), encoding)
    findings = norm_lerobot(arm, check=True).findings
    assert findings.ok
    norm_lerobot(arm)
    assert (arm / STATS).read_bytes() == plain


def test_check_makes_one_line_of_an_entry_and_is_milder_on_quantiles(tmp_path):
    root = write_arm(tmp_path / "arm", version="v3.0")
    assert [f.check for f in stored_findings(open_dataset(root))] == ["stats_missing"]
    norm_lerobot(root)
    assert stored_findings(open_dataset(root)) == ()

    shift(root, "q99", 0, 0.1)
    shift(root, "q99", 3, 0.3)
    shift(root, "mean", 1, 0.2, STATE)
    shift(root, "mean", 0, 0.2, "index")
    state, action = stored_findings(open_dataset(root))
    assert (state.severity, state.feature, state.dimension) == ("error", STATE, 1)
    assert (action.severity, action.feature, action.dimension) == ("warning", "action", 3)
    assert action.text.endswith("Also off: shoulder.")


def test_check_goes_by_recorded_windows_and_recognises_gr00ts_relative_file(arm):
    norm_gr00t(arm, config=arm / "config.py")
    norm_lerobot(arm, relative=True, horizon=20)
    assert not named(stored_findings(open_dataset(arm)), "stats_differ")
    edit_json(arm / "meta/relative_stats.json", lambda stats: stats["arm"]["min"][2].__setitem__(0, -5))
    [wrong] = named(stored_findings(open_dataset(arm)), "stats_differ")
    assert "min at step 2 is stored as -5," in wrong.message


def test_check_pools_the_statistics_of_v21_episodes(arm):
    def write(episodes):
        lines = [
            {"episode_index": id, "stats": {key: described(values) for key, values in columns.items()}}
            for id, columns in episodes.items()
        ]
        (arm / "meta/episodes_stats.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return stored_findings(open_dataset(arm))

    def described(values):
        return {n: getattr(np, n)(values, 0).tolist() for n in ("min", "max", "mean", "std")} | {
            "count": [len(values)]
        }

    assert write(episodes_of()) == ()
    assert not write(episodes_of() | {1: {key: each * 2 for key, each in episodes_of()[1].items()}}).ok
    assert "no line for episodes 1-3" in messages(write({0: episodes_of()[0]}))


JUNK = st.sampled_from(
    [None, True, -1, 10**400, 1e308, float("nan"), "x", "3", [], {}, [[1], 2], [[]], {"a": 1}]
)


def mutated(data, document):
    """`document` with one value, at any depth, replaced or removed."""
    document = holder = copy.deepcopy(document)
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not isinstance(holder[key], dict | list) or not holder[key] or not data.draw(st.integers(0, 3)):
            break
        holder = holder[key]
    if data.draw(st.integers(0, 5)):
        holder[key] = data.draw(JUNK)
    else:
        del holder[key]
    return document


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = write_arm(tmp_path_factory.mktemp("stored"))
    norm_gr00t(root, config=root / "config.py", max_episodes=2)
    norm_lerobot(root, relative=True, horizon=3)
    line = {"episode_index": 0, "stats": {"action": load(root / STATS)["action"]}}
    files = {
        name: load(root / "meta" / name)
        for name in ("stats.json", "relative_stats.json", "robolens_norm.json")
    }
    return root, files, [line | {"episode_index": id} for id in range(4)]


@given(data=st.data())
def test_any_damage_to_stored_files_gives_findings_or_our_error_and_a_run_mends_it(stored, data):
    root, files, lines = stored
    for name, document in files.items():
        (root / "meta" / name).write_text(json.dumps(mutated(data, document)))
    (root / "meta/episodes_stats.jsonl").write_text("\n".join(map(json.dumps, mutated(data, lines))))
    dataset = open_dataset(root)
    assert all(finding.message for finding in stored_findings(dataset))
    try:
        norm_lerobot(dataset, check=True)
        norm_gr00t(dataset)
    except RobolensError:
        return
    assert (
        load(root / STATS)["action"]["q99"]
        == np.quantile(rows_of(episodes_of(), "action").astype(float), 0.99, 0).tolist()
    )


@pytest.mark.parametrize(("std", "severity"), [(0.06, "warning"), (6, "error")])
def test_check_is_mild_on_a_std_that_float32_squares_explain(tmp_path, std, severity):
    episodes = episodes_of()
    for columns in episodes.values():
        columns[STATE][:, 0] = 150 + columns[STATE][:, 0] / 50
    root = write_arm(tmp_path / "arm", episodes)
    norm_lerobot(root)
    edit_json(root / STATS, lambda stats: stats[STATE]["std"].__setitem__(0, std))
    assert [f.severity for f in named(stored_findings(open_dataset(root)), "stats_differ")] == [severity]
    assert not norm_lerobot(root, check=True).findings.ok
