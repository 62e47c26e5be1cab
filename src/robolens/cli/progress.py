"""A progress bar on stderr, for work that lasts long enough to need one."""

import sys
import time
from typing import Any

_PATIENCE_SECONDS = 0.3


class ProgressBar:
    """Call it as `parallel.running` does. It shows only on a terminal, and clears itself."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bar: Any = None

    def __call__(self, label: str, done: int, total: int) -> None:
        if done >= total:
            self.close()
        elif sys.stderr.isatty() and time.monotonic() - self._started > _PATIENCE_SECONDS:
            self._bar = self._bar or _start()
            self._bar.update(self._bar.task_ids[0], description=label, completed=done, total=total)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("")
    bar.start()
    return bar
