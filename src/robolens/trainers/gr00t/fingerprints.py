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
from robolens.trainers.place import FINGERPRINTS


def of_feature(key: str, declared: Mapping[str, Any]) -> str:
    """`declared` is the feature's entry in `info.json`."""
    return _hashed({"feature": key, "dtype": declared.get("dtype"), "shape": declared.get("shape")})


def of_action(config: Config, key: str) -> str:
    return _hashed(config.fingerprinted(key))


def stored_prints(stored: Mapping[str, Any]) -> dict[str, Any]:
    prints = stored.get(FINGERPRINTS)
    return prints if isinstance(prints, dict) else {}


def recognised(dataset: Dataset, stored: Mapping[str, Any]) -> Iterator[Embodiment]:
    """For each entry of `relative_stats.json` whose fingerprint can be guessed, the group that it is of.

    That lets the file be checked without running a config. Only steps 0, 1, 2 and so on are tried.
    """
    for key, fingerprint in stored_prints(stored).items():
        means = stored[key].get("mean") if isinstance(stored.get(key), dict) else None
        if not isinstance(means, list):
            continue
        with suppress(RobolensError):
            states = [None, *ModalityFile.read(dataset).entries("state")]
            steps = tuple(range(len(means)))
            for tag, kind, format, state in product(TAG_NAMES, ("NON_EEF", "EEF"), POSES, states):
                how = ActionConfig("RELATIVE", kind, format, state)
                config = Config(tag, action=Modality(steps, (key,), action_configs=(how,)))
                if of_action(config, key) == fingerprint:
                    yield from_config(dataset, config)
                    break


def _hashed(values: Mapping[str, Any]) -> str:
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
