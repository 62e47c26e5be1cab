"""The process behind `robolens` and `python -m robolens`."""

import gc
import os


def run() -> None:
    # robolens has threads of its own; OpenBLAS's would only spin beside them, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and episode tables make many objects and few cycles, so look for cycles less often.
    gc.set_threshold(50_000)
    from robolens.cli import main

    try:
        main(prog_name="robolens")
    finally:
        gc.freeze()  # spares the exit a last search through everything


if __name__ == "__main__":
    run()
