import hashlib
import os
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import robolens
from robolens import cache, open_dataset
from robolens.app import results
from robolens.app.session import Session
from robolens.cache import remembered
from robolens.errors import DatasetChangedError


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOLENS_CACHE", str(tmp_path / "cache"))
    return lambda: sorted((tmp_path / "cache" / "results").iterdir())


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
            for each in (session.summaries, session.relative, session.ranking, session.mse)
        ]

    first = frames()
    monkeypatch.setattr(cache, "in_turn", lambda compute: pytest.fail("It was computed again"))
    assert all(old.equals(new) for old, new in zip(first, frames(), strict=True))


def test_other_settings_other_files_or_another_version_miss(spiked, monkeypatch):
    assert remembered(spiked, "a", lambda: 1) == 1
    assert remembered(spiked, "a", lambda: 2) == 1
    assert remembered(spiked, "b", lambda: 3) == 3
    monkeypatch.setattr(robolens.version, "__version__", "99")
    monkeypatch.setattr(cache, "_code", cache._code.__wrapped__)
    assert remembered(spiked, "a", lambda: 4) == 4
    touch_rows(spiked)
    assert remembered(open_dataset(spiked.root), "a", lambda: 5) == 5


def test_a_dataset_whose_files_have_changed_gives_no_result_and_keeps_none(spiked):
    remembered(spiked, "b", lambda: "before")
    with pytest.raises(DatasetChangedError):
        remembered(spiked, "a", lambda: touch_rows(spiked) or "during")
    with pytest.raises(DatasetChangedError):
        remembered(spiked, "b", lambda: "from the old index")
    assert remembered(open_dataset(spiked.root), "a", lambda: "fresh") == "fresh"


def test_a_damaged_entry_is_a_miss(spiked, entries):
    chance = random.Random(0)
    for round in range(40):
        assert remembered(spiked, "a", lambda round=round: [round] * 9) == [round] * 9
        [entry] = entries()
        content = bytearray(entry.read_bytes())
        at = chance.randrange(len(content))
        content[at] ^= 1 << chance.randrange(8)
        entry.write_bytes(content[:at] if round % 2 else content)


def test_an_entry_cannot_call_a_function(spiked, entries, tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    remembered(spiked, "a", lambda: 1)
    [entry], body = entries(), pickle.dumps(Call())
    entry.write_bytes(hashlib.sha256(entry.name.encode() + body).digest() + body)
    assert remembered(spiked, "a", lambda: 2) == 2
    assert not (tmp_path / "made").exists()


def test_the_entries_used_longest_ago_go_when_it_is_full(spiked, entries, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    for age, name in enumerate("abc"):
        remembered(spiked, name, lambda: b"x" * 1000)
        os.utime(max(entries(), key=lambda each: each.stat().st_mtime), (age, age))
    remembered(spiked, "a", bytes)
    remembered(spiked, "d", lambda: b"x" * 1000)
    assert [len(remembered(spiked, name, bytes, save=False)) for name in "abcd"] == [1000, 0, 1000, 1000]


def test_visitors_who_ask_together_share_one_pass(spiked):
    together, passes = threading.Barrier(6), []

    def ask(visitor):
        together.wait(30)
        return remembered(spiked, "a", lambda: passes.append(visitor) or visitor)

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(ask, range(6))) == set(passes)
    assert len(passes) == 1


def test_a_cache_that_cannot_be_written_costs_nothing_but_time(spiked, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    assert remembered(spiked, "a", lambda: 1) == 1


def test_the_check_is_never_cached(spiked, tmp_path):
    results.findings(spiked, None)
    assert not (tmp_path / "cache" / "results").exists()
