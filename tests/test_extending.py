"""The plug-ins of docs/extending.md, loaded in each way that the page names."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import robolens

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
EXAMPLES = "\n\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
BROKEN = """
import robolens

@robolens.register
class BrokenSignal(robolens.Signal):
    name = "broken_signal"
    def score(self, rows, dataset):
        return 1 / 0

@robolens.register
class BrokenCheck(robolens.Check):
    name = "broken_check"
    def run(self, dataset):
        raise KeyError("oops")

@robolens.register
class BrokenFormat(robolens.Format):
    name = "a_broken_format"
    def detect(self, path):
        raise OSError("no disk")
    def open(self, path): ...
"""


@pytest.fixture
def recording(tmp_path, monkeypatch):
    """Nine episodes as npz files. In the fourth a joint moves at 9 rad/s, and the last has 20 frames."""
    monkeypatch.chdir(tmp_path)
    Path("my_plugins.py").write_text(EXAMPLES)
    Path("recording").mkdir()
    for id in range(9):
        state = np.sin(np.arange(20 if id == 8 else 60)[:, None] / 20 + [id / 20, 1, 2])
        if id == 3:
            state[:, 1] += np.clip(np.arange(60) - 29, 0, 5) * 0.3
        np.savez(f"recording/episode_{id}", **{"observation.state": state, "action": np.roll(state, -1, 0)})
    return "recording"


def fast_joints(ranked):
    reasons = (each for episode in ranked["episodes"] for each in episode["findings"])
    return [(r["episode"], r["frames"], r["dimension"]) for r in reasons if r["check"] == "fast_joint"]


def test_they_work_when_run_as_a_cell_and_again(recording):
    for _ in range(2):
        exec(EXAMPLES, {"__name__": "__main__"})
    dataset = robolens.open_dataset(recording)
    assert (dataset.format, dataset.frames) == ("npz_folder", 500)
    [reason] = [each for each in robolens.rank(dataset).episode(3).findings if each.check == "fast_joint"]
    assert (reason.frames, reason.remedy) == ((30, 34), "Record the episode again, more slowly.")
    [short] = [each for each in robolens.check(dataset) if each.check == "short_episode"]
    assert (short.episode, short.remedy) == (8, "Drop the episode.")


def test_they_reach_the_command_line_from_a_file(cli, recording):
    plugin = ("--plugin", "my_plugins.py")
    assert "Joint too fast" in cli(*plugin, "rank", recording).stdout
    assert "Episode 8 is shorter than a second." in cli(*plugin, "check", recording).stdout
    listed = json.loads(cli(*plugin, "plugins", "--json").stdout)["plugins"]
    assert [each["name"] for each in listed if each["source"] != "robolens"] == [
        "npz_folder",
        "short_episode",
        "fast_joint",
    ]


def test_they_reach_the_command_line_from_an_entry_point(recording):
    Path("site/my_package-1.dist-info").mkdir(parents=True)
    Path("site/my_package-1.dist-info/METADATA").write_text("Name: my_package\nVersion: 1\n")
    Path("site/my_package-1.dist-info/entry_points.txt").write_text("[robolens.plugins]\nmine = my_plugins\n")
    Path("my_plugins.py").rename("site/my_plugins.py")
    path = os.pathsep.join([str(Path("site").resolve()), str(Path(robolens.__file__).parents[1])])
    command = [sys.executable, "-m", "robolens", "rank", recording, "--json"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, check=True)
    assert fast_joints(json.loads(done.stdout)) == [(3, [30, 34], 1)]


def test_a_plug_in_that_raises_is_named_and_the_rest_runs(cli, recording):
    Path("broken.py").write_text(BROKEN)
    Path("typo.py").write_text("import robolens\nrobolens.regster\n")
    plugins = [word for name in ("broken", "typo", "my_plugins") for word in ("--plugin", f"{name}.py")]
    ranked, checked = (
        json.loads(cli(*plugins, each, recording, "--json", exit_code=1).stdout) for each in ("rank", "check")
    )
    assert fast_joints(ranked) == [(3, [30, 34], 1)]
    assert "short_episode" in [each["check"] for each in checked["findings"]]
    for result, name in ((ranked, "broken_signal"), (checked, "broken_check")):
        failures = json.dumps([each for each in result["findings"] if each["check"] == "plugin_failed"])
        for part in (name, "a_broken_format", "typo.py, line 2"):
            assert part in failures


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"run": list}, "needs a name in snake case"),
        ({"name": "mine"}, "must define run"),
        ({"name": "timestamps", "run": list}, "robolens has a check named 'timestamps'"),
    ],
)
def test_a_class_that_cannot_work_is_refused_when_it_is_registered(body, message):
    with pytest.raises(robolens.RobolensError, match=message):
        robolens.register(type("Mine", (robolens.Check,), body | {"__module__": __name__}))
