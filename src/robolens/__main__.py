"""The process behind `robolens` and `python -m robolens`."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def prepare_process(spares_memory: bool = False) -> None:
    """Settings for the whole process, which a library must leave to its user.

    With `spares_memory`, all threads and Arrow allocate from one heap, so each reuses what the others free.
    """
    # robolens has threads of its own; OpenBLAS's would only spin beside them, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and episode tables make many objects and few cycles, so look for cycles less often.
    gc.set_threshold(50_000)
    if spares_memory:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # glibc gives freed arrays back to the system, and taking them again costs a fifth of a ranking.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, (16 if spares_memory else 64) << 20)
        if spares_memory:
            libc.mallopt(_M_ARENA_MAX, 1)


def run() -> None:
    prepare_process(spares_memory=any(each.startswith("--memory") for each in sys.argv))
    from robolens.cli import main

    try:
        main(prog_name="robolens")
    finally:
        gc.freeze()  # spares the exit a last search through everything


if __name__ == "__main__":
    run()
