"""What robolens is measured against: `python benchmarks/baselines.py NAME DATASET` prints its figures.

Each imports only what it needs. All but `rewrite` use every core, and work on the state and the action.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KEYS = ["observation.state", "action"]
STATISTICS = ["mean", "std", "min", "max", "q01", "q99"]
JOINTS, HORIZON = 26, 16
ARMS = {"left_arm": slice(0, 7), "right_arm": slice(7, 14)}


def decode(files):
    """Only decode the two columns with PyArrow, keeping nothing. Streaming is its fastest way."""
    import pyarrow.parquet as pq

    def rows(file):
        with pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as parquet:
            return sum(map(len, parquet.iter_batches(columns=KEYS, use_threads=len(files) < os.cpu_count())))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return sum(pool.map(rows, files))


def rewrite(files):
    """Read all columns and write them again with PyArrow's defaults, into the folder that is named last."""
    import pyarrow.parquet as pq

    (out := Path(sys.argv[3])).mkdir()
    for number, file in enumerate(files):
        pq.write_table(pq.read_table(file), out / f"{number}.parquet")
    return len(files)


def numpy(files):
    """Read everything and sort each column on two threads: features, and both arms' relative windows."""
    import numpy as np
    import pyarrow.parquet as pq

    def read(file):
        table = pq.ParquetFile(file).read([*KEYS, "episode_index"], use_threads=False)
        flat = [np.from_dlpack(table[key].combine_chunks().values).reshape(-1, JOINTS) for key in KEYS]
        return *flat, np.from_dlpack(table["episode_index"].combine_chunks())

    def column(values):
        ordered = np.sort(values)
        positions = np.array([0.01, 0.99]) * (len(ordered) - 1)
        below = positions.astype(int)
        low, high = ordered[below].astype(float), ordered[below + 1].astype(float)
        quantiles = low + (high - low) * (positions - below)
        return ordered.mean(dtype=float), ordered.std(dtype=float), ordered[0], ordered[-1], *quantiles

    def summary(values):
        columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
        figures = np.array(list(pool.map(column, columns))).T.reshape(-1, *values.shape[1:])
        return dict(zip(STATISTICS, figures.tolist(), strict=True))

    with ThreadPoolExecutor(2) as pool:
        state, action, episode = map(np.concatenate, zip(*pool.map(read, files), strict=True))
        starts = np.flatnonzero(episode[: 1 - HORIZON] == episode[HORIZON - 1 :])
        steps = starts[:, None] + np.arange(HORIZON)
        figures = {KEYS[0]: summary(state), KEYS[1]: summary(action)}
        for arm, dims in ARMS.items():
            figures[arm] = summary(action[:, dims][steps] - state[starts, None, dims])
    return figures


def duckdb(files):
    import duckdb

    duckdb.sql("set enable_progress_bar = false")
    figures = {}
    for key in KEYS:
        values = (f'"{key}"[{joint + 1}]' for joint in range(JOINTS))
        select = ", ".join(
            f"[avg({v}), stddev_pop({v}), min({v}), max({v})] || quantile_cont({v}, [0.01, 0.99])"
            for v in values
        )
        row = duckdb.execute(f"select {select} from read_parquet(?)", [files]).fetchone()
        figures[key] = dict(zip(STATISTICS, zip(*row, strict=True), strict=True))
    return figures


def polars(files):
    import polars as pl

    figures = {}
    for key in KEYS:
        joints = pl.scan_parquet(files).select(pl.col(key).list.get(j).alias(str(j)) for j in range(JOINTS))
        joints = joints.collect()
        exact = pl.all().cast(pl.Float64)
        wanted = [exact.mean(), exact.std(ddof=0), pl.all().min(), pl.all().max()]
        wanted += [pl.all().quantile(quantile, "linear") for quantile in (0.01, 0.99)]
        figures[key] = {
            name: joints.select(each).row(0) for name, each in zip(STATISTICS, wanted, strict=True)
        }
    return figures


if __name__ == "__main__":
    baseline = {each.__name__: each for each in (decode, rewrite, numpy, duckdb, polars)}[sys.argv[1]]
    print(json.dumps(baseline(sorted(map(str, Path(sys.argv[2]).glob("data/*/*.parquet"))))))
