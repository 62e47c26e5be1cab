import hashlib
import os
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import diskcache
import pytest

import robolens
from robolens import cache, open_dataset
from robolens.app import computations
from robolens.app.session import Session
from robolens.cache import cached_result
from robolens.errors import DatasetChangedError


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOLENS_CACHE", str(tmp_path / "cache"))
    return lambda: diskcache.Cache(tmp_path / "cache" / "results")


def touch_rows(dataset):
    """Write a file of rows again, with the same size and modification time."""
    path = next(dataset.root.rglob("data/*/*.parquet"))
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(path.read_bytes())
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_every_kind_of_result_comes_back_from_the_cache_as_it_was(spiked, monkeypatch):
    def frames():
        session = Session(open_dataset(spiked.root), embodiment="inferred")
        return [
            each.wait().to_frame()
            for each in (session.summaries, session.relative_summaries, session.ranking, session.mse)
        ]

    first = frames()
    monkeypatch.setattr(cache, "run_pass", lambda compute: pytest.fail("It was computed again"))
    assert all(old.equals(new) for old, new in zip(first, frames(), strict=True))


def test_other_settings_other_files_or_another_version_miss(spiked, monkeypatch):
    assert cached_result(spiked, "a", lambda: 1) == 1
    assert cached_result(spiked, "a", lambda: 2) == 1
    assert cached_result(spiked, "b", lambda: 3) == 3
    monkeypatch.setattr(robolens.version, "__version__", "99")
    monkeypatch.setattr(cache, "_code_version", cache._code_version.__wrapped__)
    assert cached_result(spiked, "a", lambda: 4) == 4
    touch_rows(spiked)
    assert cached_result(open_dataset(spiked.root), "a", lambda: 5) == 5


def test_a_dataset_whose_files_have_changed_gives_no_result_and_keeps_none(spiked):
    cached_result(spiked, "b", lambda: "before")
    with pytest.raises(DatasetChangedError):
        cached_result(spiked, "a", lambda: touch_rows(spiked) or "during")
    with pytest.raises(DatasetChangedError):
        cached_result(spiked, "b", lambda: "from the old index")
    assert cached_result(open_dataset(spiked.root), "a", lambda: "fresh") == "fresh"


def test_a_damaged_entry_is_a_miss(spiked, store):
    chance = random.Random(0)
    for round in range(40):
        assert cached_result(spiked, "a", lambda round=round: [round] * 9) == [round] * 9
        with store() as entries:
            [key] = entries
            content = bytearray(entries[key])
            at = chance.randrange(len(content))
            content[at] ^= 1 << chance.randrange(8)
            entries[key] = bytes(content[:at] if round % 2 else content)


def test_a_damaged_database_is_made_again(spiked, tmp_path):
    cached_result(spiked, "a", lambda: 1)
    (tmp_path / "cache/results/cache.db").write_bytes(b"no database" * 1000)
    assert [cached_result(spiked, "a", lambda value=value: value) for value in (2, 3)] == [2, 2]


@pytest.mark.parametrize("pickled_by", ["robolens", "diskcache"])
def test_an_entry_cannot_call_a_function(spiked, store, tmp_path, pickled_by):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    cached_result(spiked, "a", lambda: 1)
    with store() as entries:
        [key], body = entries, pickle.dumps(Call())
        entries[key] = (
            hashlib.sha256(key.encode() + body).digest() + body if pickled_by == "robolens" else Call()
        )
    assert cached_result(spiked, "a", lambda: 2) == 2
    assert not (tmp_path / "made").exists()


def test_the_entries_used_longest_ago_go_when_it_is_full(spiked, store, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2_000_000)
    for name in range(24):
        cached_result(spiked, name, lambda: b"x" * 100_000)
        cached_result(spiked, 0, bytes)
    assert [len(cached_result(spiked, name, bytes, save=False)) for name in (0, 1, 23)] == [
        100_000,
        0,
        100_000,
    ]
    with store() as entries:
        assert entries.volume() <= 2_000_000


def test_a_plug_in_that_is_registered_again_misses(spiked):
    class Quiet(robolens.Check):
        name = "quiet"

        def run(self, dataset):
            return []

    for value in range(3):
        assert cached_result(spiked, "a", lambda value=value: value) == value
        robolens.register(Quiet)


def test_visitors_who_ask_together_share_one_pass(spiked):
    together, passes = threading.Barrier(6), []

    def ask(visitor):
        together.wait(30)
        return cached_result(spiked, "a", lambda: passes.append(visitor) or visitor)

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(ask, range(6))) == set(passes)
    assert len(passes) == 1


def test_a_cache_that_cannot_be_written_costs_nothing_but_time(spiked, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    assert cached_result(spiked, "a", lambda: 1) == 1


def test_the_check_is_never_cached(spiked, tmp_path):
    computations.check_dataset(spiked, None, None, False)
    assert not (tmp_path / "cache" / "results").exists()
