"""The hashes by which GR00T decides whether a stored entry can be reused."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.modality import ModalityFile
from robolens.embodiments.gr00t.binding import POSES, from_config
from robolens.embodiments.gr00t.config import ActionConfig, Config, Modality
from robolens.embodiments.gr00t.tags import TAG_NAMES
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.trainers.entries import declared_features
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, fields_of


def feature_fingerprints(dataset: Dataset) -> dict[str, str]:
    """The fingerprint of each feature that GR00T needs statistics of: those declared as floats."""
    return {
        key: _hash({"feature": key, "dtype": entry.get("dtype"), "shape": entry.get("shape")})
        for key, entry in declared_features(dataset).items()
        if "float" in str(entry.get("dtype"))
    }


def action_fingerprint(config: Config, key: str) -> str:
    """The fingerprint of a relative action group."""
    return _hash(config.fingerprint_fields(key))


def has_fingerprints_of(stored: JsonEntries, config: Config | None) -> bool:
    """Whether `config` has relative groups, and `stored` has the fingerprint of each."""
    if config is None or not config.relative_keys:
        return False
    fingerprints = fields_of(stored, FINGERPRINTS)
    return all(fingerprints.get(key) == action_fingerprint(config, key) for key in config.relative_keys)


def guess_embodiments(dataset: Dataset, stored: JsonEntries) -> Iterator[Embodiment]:
    """For each entry of `relative_stats.json` whose fingerprint can be guessed, an embodiment of its group.

    With those the file can be checked without running a config. Only steps 0, 1, 2 and so on are tried.
    """
    for key, fingerprint in fields_of(stored, FINGERPRINTS).items():
        means = fields_of(stored, key).get("mean")
        if not isinstance(means, list):
            continue
        with suppress(RobolensError):
            states = [None, *ModalityFile.read(dataset).entries("state")]
            steps = tuple(range(len(means)))
            for tag, kind, format, state in product(TAG_NAMES, ("NON_EEF", "EEF"), POSES, states):
                how = ActionConfig("RELATIVE", kind, format, state)
                config = Config(tag, action=Modality(steps, (key,), action_configs=(how,)))
                if action_fingerprint(config, key) == fingerprint:
                    yield from_config(dataset, config)
                    break


def _hash(values: Mapping[str, Any]) -> str:
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
