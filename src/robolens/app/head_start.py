"""Ranks the first dataset into the cache while the server is importing Panel, which takes only one core.

It needs a process of its own: a thread would share the interpreter's lock with the imports, and delay them.
"""

import atexit
import pickle
import subprocess
import sys
from contextlib import suppress
from threading import Thread
from weakref import WeakKeyDictionary

from robolens.datasets.dataset import Dataset
from robolens.parallel import raise_if_cancelled, running, settings
from robolens.registry import plugins

_MOST_FRAMES = 2_000_000  # a longer ranking is the page's, which shows its progress and can cancel it
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from robolens.__main__ import prepare_process; prepare_process(); "
    "from robolens.app.head_start import rank_from_input; rank_from_input()"
)

_processes: WeakKeyDictionary[Dataset, subprocess.Popen[bytes]] = WeakKeyDictionary()


def start_ranking(dataset: Dataset, embodiment: str | None) -> None:
    """It does nothing on one core, on a cluster, or with plug-ins, which the process might lack."""
    current, frames = settings(), dataset.declared_frames
    if current.workers < 2 or current.client or plugins() or not frames or frames > _MOST_FRAMES:
        return
    with suppress(OSError, pickle.PickleError):  # then the page ranks it
        request = pickle.dumps((dataset, embodiment, current.workers - 1, current.memory))
        process = _processes[dataset] = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # the page meets the same error, and shows it
        )
        atexit.register(process.kill)
        Thread(target=process.communicate, args=[request], name="robolens: head start", daemon=True).start()


def is_ranked(dataset: Dataset) -> bool:
    """Whether a head start has put its ranking into the cache."""
    return dataset in _processes and _processes[dataset].returncode == 0


def wait_for_ranking(dataset: Dataset) -> None:
    """Return once no head start is ranking it. The wait can be cancelled."""
    while dataset in _processes and _processes[dataset].returncode is None:
        raise_if_cancelled()
        with suppress(subprocess.TimeoutExpired):
            _processes[dataset].wait(0.1)


def rank_from_input() -> None:
    """The process's work."""
    from robolens.app.computations import rank_episodes
    from robolens.embodiments.loading import load_embodiment

    dataset, embodiment, workers, memory = pickle.load(sys.stdin.buffer)
    with running(workers=workers, memory=memory):
        rank_episodes(dataset, load_embodiment(dataset, embodiment), save=True)
