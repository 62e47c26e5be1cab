"""Signals that users register."""

import numpy as np
import pytest

from robolens import ArrayDataset, Signal, rank, register
from robolens.datasets.derived import Subset, concatenate
from robolens.datasets.selection import Selection
from robolens.ranking import rank as rank_module
from tests.support.takes import ACTION, NAMES, STATE, robot_episodes, write_robot

HEAT = "temperature"
PLUGIN_FILE = f"""
import robolens

@robolens.register
class Overheat(robolens.Signal):
    name, label, remedy, needs = "overheat", "Motor too hot", "Let it cool.", ["{HEAT}"]

    def score(self, rows, dataset):
        return rows["{HEAT}"] / 80
"""


def heated_episodes():
    """Episode 3 has a spike in its state. In episode 5, the second motor is hot in frames 40 to 59."""
    episodes = robot_episodes(12)
    for episode in episodes.values():
        episode[HEAT] = np.full((len(episode[STATE]), 2), 40, "f4")
    episodes[3][STATE][100, 2] += 2
    episodes[5][HEAT][40:60, 1] = 100
    episodes[5][HEAT][45, 1] = 160
    return episodes


def as_dataset(episodes):
    return ArrayDataset(episodes, 30, names={STATE: NAMES, ACTION: NAMES, HEAT: ["pan", "lift"]})


@pytest.fixture(scope="module")
def dataset():
    return as_dataset(heated_episodes().values())


@pytest.fixture(scope="module")
def plain(dataset):
    return rank(dataset)


def add_signal(function, name="overheat", needs=(HEAT,)):
    attributes = {"name": name, "label": "Motor too hot", "remedy": "Let it cool.", "needs": needs}
    register(type("Mine", (Signal,), attributes | {"score": lambda self, rows, dataset: function(rows)}))


def assert_built_in_scores_equal(ranking, plain):
    columns = list(plain.signals)
    assert ranking.to_frame()[columns].sort_index().equals(plain.to_frame()[columns].sort_index())


@pytest.mark.parametrize(
    ("reduce", "frames", "dimension", "message"),
    [
        (lambda v: v, (40, 59), 1, "Motor too hot in lift: 2 times the threshold at frame 45."),
        (
            lambda v: v.max(axis=1).tolist(),
            (40, 59),
            None,
            "Motor too hot: 2 times the threshold at frame 45.",
        ),
        (lambda v: float(v.max()), None, None, "Motor too hot: 2 times the threshold."),
    ],
)
def test_a_signal_is_scored_named_and_located(dataset, plain, reduce, frames, dimension, message):
    add_signal(lambda rows: reduce(rows[HEAT] / 80))
    ranking = rank(dataset)
    (reason,) = ranking.episode(5).findings
    assert (reason.check, reason.severity, reason.message) == ("overheat", "warning", message)
    assert (reason.feature, reason.dimension, reason.remedy) == (HEAT, dimension, "Let it cool.")
    assert reason.frames == (frames or (0, dataset.episodes[5].length - 1))
    assert (sorted(ranking.flagged), ranking.findings) == ([3, 5], ())
    assert ranking.labels["overheat"] == ranking.to_frame().loc[5, "reasons"] == "Motor too hot"
    expected = dict.fromkeys(range(12), 0.5) | {5: 1 + np.log2(2)}
    assert ranking.to_frame()["overheat"].to_dict() == pytest.approx(expected, abs=1e-3)
    assert_built_in_scores_equal(ranking, plain)


def test_reasons_stay_worst_first_and_a_value_just_below_1_is_a_note(dataset):
    add_signal(lambda rows: 0.8, "mild")
    add_signal(lambda rows: np.inf, "grave")
    reasons = [(each.check, each.severity) for each in rank(dataset).episode(3).findings]
    assert reasons == [("grave", "warning"), ("spike", "warning"), ("mild", "note")]


def test_without_needs_it_gets_copies_of_the_state_and_the_action(dataset, plain):
    keys = set()

    def overwrite(rows):
        keys.add(tuple(rows))
        for values in rows.values():
            values[:] = -1
        return rows[STATE]

    add_signal(overwrite, needs=())
    ranking = rank(dataset)
    assert keys == {(STATE, ACTION)}
    assert (ranking.episodes, ranking.findings) == (plain.episodes, ())


def test_a_signal_adds_no_read():
    loads = []
    dataset = as_dataset([lambda e=e: loads.append(1) or e for e in heated_episodes().values()])
    loads.clear()
    rank(dataset)
    without = len(loads)
    add_signal(lambda rows: rows[HEAT] / 80)
    assert 5 in rank(dataset).flagged
    assert len(loads) == 2 * without


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda rows: rows["absent"], "KeyError: 'absent'"),
        (lambda rows: rows[HEAT][1:], "not the shape"),
        (lambda rows: np.zeros((len(rows[HEAT]), 3)), "not the shape"),
        (lambda rows: rows[HEAT] * np.nan, "returned NaN"),
        (lambda rows: None, "not NoneType"),
        (lambda rows: "2", "not str"),
    ],
)
def test_a_broken_signal_is_one_finding_and_the_rest_runs(dataset, plain, function, cause):
    add_signal(function)
    ranking = rank(dataset)
    (finding,) = ranking.findings
    assert (finding.check, finding.severity, finding.episodes) == ("plugin_failed", "error", tuple(range(12)))
    assert "signal overheat" in finding.message and cause in finding.message
    assert "overheat" not in ranking.signals
    assert ranking.episodes == plain.episodes


def test_a_signal_that_raises_on_some_episodes_scores_the_others_in_every_chunk(dataset, monkeypatch):
    monkeypatch.setattr(rank_module, "_CHUNK_EPISODES", 6)
    lengths = {dataset.episodes[id].length for id in (1, 10)}
    failing = tuple(id for id, each in dataset.episodes.items() if each.length in lengths)
    add_signal(lambda rows: rows[HEAT] / 80 if len(rows[HEAT]) not in lengths else 1 // 0)
    ranking = rank(dataset)
    assert [(each.check, each.episodes) for each in ranking.findings] == [("plugin_failed", failing)]
    scores = ranking.to_frame()["overheat"].sort_index()
    assert tuple(scores.index[scores.isna()]) == failing
    assert 5 in ranking.flagged
    assert np.isfinite([each.score for each in ranking]).all()


def test_a_signal_whose_feature_is_missing_is_skipped_and_not_passed(dataset):
    add_signal(lambda rows: 0, needs=["torque"])
    ranking = rank(dataset)
    assert [(each.check, each.message) for each in ranking.findings] == [
        ("skipped", "The signal overheat was skipped: the dataset has no numeric feature torque.")
    ]
    assert "overheat" not in ranking.signals


@pytest.mark.parametrize("name", ["score", "idle"])
def test_a_signal_s_name_displaces_nothing(dataset, plain, name):
    add_signal(lambda rows: 0, name)
    frame = rank(dataset).to_frame()
    assert frame[plain.to_frame().columns].equals(plain.to_frame())
    assert frame.shape[1] == plain.to_frame().shape[1] + 1


def test_on_a_derived_dataset_reasons_have_its_own_ids_and_frames(dataset):
    add_signal(lambda rows: rows[HEAT] / 80)
    last = dataset.episodes[5].length - 1
    trimmed = Subset(dataset, Selection(tuple(range(4, 12)), {5: (10, last)}))
    ranking = rank(concatenate([Subset(dataset, range(4)), trimmed]))
    reasons = {each.check: each for id in ranking.flagged for each in ranking.episode(id).findings}
    assert (reasons["overheat"].episode, reasons["overheat"].frames) == (5, (30, 49))
    assert (reasons["spike"].episode, reasons["spike"].frames) == (3, (100, 100))


def test_the_command_shows_a_plug_in_file_s_signal_and_a_file_that_does_not_load(cli, tmp_path, monkeypatch):
    root = write_robot(tmp_path / "hot", heated_episodes())
    (tmp_path / "overheat.py").write_text(PLUGIN_FILE)
    monkeypatch.setenv("ROBOLENS_PLUGINS", str(tmp_path / "overheat.py"))
    assert any("Motor too hot" in line and "40:59" in line for line in cli("rank", root).stdout.splitlines())

    (tmp_path / "broken.py").write_text("import absent_module")
    monkeypatch.setenv("ROBOLENS_PLUGINS", str(tmp_path / "broken.py"))
    document = cli("rank", root, "--json", exit_code=1).json
    (reason,) = next(each for each in document["episodes"] if each["episode"] == 5)["findings"]
    assert (
        reason.items() >= {"check": "overheat", "frames": [40, 59], "feature": HEAT, "dimension": 1}.items()
    )
    assert [each["check"] for each in document["findings"]] == ["plugin_failed"]
    assert "broken.py" in document["findings"][0]["message"]
