import subprocess
import sys
import threading
import time

import pytest

import robolens
from robolens.errors import CancelledError
from robolens.parallel import map_parts, running, settings


def test_results_come_in_order_with_progress():
    def slower_first(item):
        time.sleep((5 - item) / 200)
        return item * item

    reports = []
    with running(workers=3, progress=lambda *report: reports.append(report)):
        assert list(map_parts(slower_first, range(5), "Squaring")) == [0, 1, 4, 9, 16]
    assert reports == [("Squaring", done, 5) for done in range(6)]


def test_cancelling_leaves_the_rest_unstarted():
    cancel, started = threading.Event(), []
    with running(workers=2, cancel=cancel), pytest.raises(CancelledError):
        for _ in map_parts(started.append, range(1000), "Waiting"):
            cancel.set()
    assert len(started) <= 4


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2 * 10**9), ("1.5 GiB", 3 << 29), ("500m", 5 * 10**8), (1 << 30, 1 << 30)]
)
def test_memory_is_read_as_people_write_it_and_restored_afterwards(text, size):
    before = settings()
    with running(memory=text):
        assert settings().memory == size
    assert settings() == before


def test_importing_robolens_loads_nothing_and_every_public_name_resolves():
    code = "import sys, robolens; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pyarrow", "click"} & set(loaded)
    assert all(callable(getattr(robolens, name)) for name in robolens.__all__)
