"""The process behind `robolens` and `python -m robolens`."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_process() -> None:
    """Settings for the whole process, which a library must leave to its user."""
    # robolens has threads of its own; OpenBLAS's would only spin beside them, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and episode tables make many objects and few cycles, so look for cycles less often.
    gc.set_threshold(50_000)
    # glibc gives freed arrays back to the system, and taking them again costs a fifth of a ranking.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def run() -> None:
    prepare_process()
    from robolens.cli import main

    try:
        main(prog_name="robolens")
    finally:
        gc.freeze()  # spares the exit a last search through everything


if __name__ == "__main__":
    run()
