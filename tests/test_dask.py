"""The same work on a real cluster of worker processes."""

import json
import os
import shutil
import socket

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import robolens
from tests.support.datasets import arm_episodes, write_dataset

SIGNALS = """
import threading
import numpy as np
import robolens

@robolens.register
class Fast(robolens.Signal):
    name, needs = "fast", ["action"]

    def score(self, rows, dataset):
        return np.abs(np.gradient(rows["action"], axis=0)) * dataset.fps / 40

@robolens.register
class Locked(robolens.Signal):
    name, lock = "locked", threading.Lock()

    def score(self, rows, dataset):
        return 0
"""


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    episodes = arm_episodes([900 + 7 * id for id in range(72)])
    episodes[5]["action"][300, 1] += 3
    return write_dataset(tmp_path_factory.mktemp("arm"), episodes, version="v3.0")


@pytest.mark.parametrize("command", ["stats --quantiles 0.5", "stats --relative", "mse", "rank", "check"])
def test_a_cluster_gives_the_same_as_threads(cli, client, root, command):
    name, *flags = command.split()
    on_threads = cli(name, root, *flags, "--json").json
    before = tasks_done(client)
    assert cli(name, root, *flags, "--json", "--scheduler", client.scheduler.address).json == on_threads
    assert tasks_done(client) > before


def test_users_signals_run_on_a_cluster_unless_they_cannot_be_sent(client, root, tmp_path, monkeypatch):
    (tmp_path / "signals.py").write_text(SIGNALS)
    monkeypatch.setenv("ROBOLENS_PLUGINS", str(tmp_path / "signals.py"))

    @robolens.register
    class InWorker(robolens.Signal):  # no worker can import it, as with a class in a notebook cell
        name, test_process = "in_worker", os.getpid()

        def score(self, rows, dataset):
            return 0.5 * (os.getpid() != self.test_process)

    on_threads = robolens.rank(root).to_frame().sort_index()
    with robolens.running(scheduler=client):
        ranking = robolens.rank(root)
    on_cluster = ranking.to_frame().sort_index()
    assert (set(on_threads["in_worker"]), set(on_cluster["in_worker"])) == ({0}, {0.5})
    assert on_cluster["fast"].equals(on_threads["fast"])
    assert on_cluster["fast"].idxmax() == 5
    (failure,) = [each for each in ranking.findings if each.check == "plugin_failed"]
    assert "signal locked" in failure.message


def test_a_cluster_writes_the_same_file_as_threads(cli, client, root, tmp_path):
    written = []
    for name, flags in {"threads": [], "cluster": ["--scheduler", client.scheduler.address]}.items():
        copy = shutil.copytree(root, tmp_path / name)
        cli("norm", "lerobot", copy, *flags)
        written.append(json.loads((copy / "meta/stats.json").read_text()))
    assert written[0] == written[1]


def test_a_worker_killed_midway_changes_no_figure(client, root):
    workers = client.run(os.getpid)
    victim = psutil.Process(min(workers.values()))

    def kill_one(label, done, total):
        if (label, done) == ("Summarising", 1):
            victim.kill()

    with robolens.running(scheduler=client, progress=kill_one):
        survived = robolens.summarize(root, quantiles=[0.01, 0.5])["action"]
    assert victim.pid not in client.run(os.getpid).values()
    values = np.concatenate([robolens.open_dataset(root).read(id)["action"] for id in range(72)], dtype="f8")
    np.testing.assert_array_equal([survived.q01, survived.q50], np.quantile(values, [0.01, 0.5], axis=0))
    assert survived.count == len(values)


def test_an_unreachable_scheduler_is_a_clear_error(cli, root):
    with socket.socket() as reserved:  # bound but not listening, so it refuses
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert (
            f"No Dask scheduler answers at {address}"
            in cli("stats", root, "--scheduler", address, exit_code=2).stderr
        )


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
