"""A small arm for the tests of trainers' files, and its statistics by plain NumPy."""

import hashlib
import json

import numpy as np

from tests.support.datasets import arm_episodes, write_dataset
from tests.support.robots import ARM_MODALITY, ARM_NAMES, CONFIG, STATE

LENGTHS = (140, 155, 132, 147)


def episodes_of(seed=0):
    return arm_episodes(LENGTHS, joints=4, seed=seed)


def write_arm(root, episodes=None, names=ARM_NAMES, **options):
    """Three joints and a gripper, with `meta/modality.json` and a `config.py` of eight steps."""
    write_dataset(root, episodes or episodes_of(), names={STATE: names, "action": names}, **options)
    (root / "meta/modality.json").write_text(json.dumps(ARM_MODALITY))
    (root / "config.py").write_text(CONFIG)
    return root


def load(path):
    """As a trainer reads it, and with no NaN."""

    def refuse(constant):
        raise AssertionError(f"{path} holds {constant}")

    return json.loads(path.read_text(encoding="utf-8"), parse_constant=refuse)


def rows_of(episodes, key):
    return np.concatenate([columns[key] for columns in episodes.values()])


def assert_describes(entry, rows):
    """Every field of a stored entry is that statistic of `rows`."""
    rows = np.asarray(rows, np.float64)
    true = {name: getattr(rows, name)(axis=0) for name in ("mean", "std", "min", "max")}
    true |= {f"q{n:02d}": np.quantile(rows, n / 100, axis=0) for n in (1, 10, 50, 90, 99)}
    true |= {"count": [len(rows)], "delta": np.ptp(rows, axis=0), "delta_q99_q01": true["q99"] - true["q01"]}
    assert entry
    for name, values in entry.items():
        assert np.shape(values) == np.shape(true[name]), name
        np.testing.assert_allclose(values, true[name], rtol=1e-6, atol=1e-7, err_msg=name)


def assert_as_expected(ours, theirs):
    """Against a file of a tool that sums in float32."""
    assert ours.keys() == theirs.keys()
    for key, entry in theirs.items():
        if key == "__fingerprints__":
            assert ours[key] == entry
            continue
        assert list(ours[key]) == list(entry)
        size = np.maximum(np.maximum(np.abs(entry["min"]), np.abs(entry["max"])), 0.01)
        for name, values in entry.items():
            assert np.shape(ours[key][name]) == np.shape(values)
            gap = np.abs(np.subtract(ours[key][name], values))
            assert (gap <= size * (2e-4 if name in ("mean", "std") else 2e-5)).all(), (key, name)


def fingerprint(**values):
    text = json.dumps(dict(sorted(values.items()))).replace(", ", ",").replace(": ", ":")
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def messages(findings, check=None, severity=None):
    """The messages and remedies of some findings, as one text."""
    chosen = [f for f in findings if check in (None, f.check) and severity in (None, f.severity)]
    return " ".join(
        f"{each.text} {each.remedy or ''} {each.action.command() if each.action else ''}" for each in chosen
    )
