"""An embodiment as wall-x's keys file."""

import json

from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.embodiments.editing import split_into_slices
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError


def keys_text(dataset: Dataset, embodiment: Embodiment) -> str:
    """The file for `norm wallx --keys`: state groups as `follow_NAME`, action groups as `master_NAME`."""
    sliced, (state_key, action_key), sections = split_into_slices(embodiment), find_keys(dataset), []
    for section, prefix, groups, key in (
        ("propri", "follow_", sliced.states, state_key),
        ("action", "master_", sliced.actions, action_key),
    ):
        if elsewhere := [group for group in groups if group.feature != key]:
            raise RobolensError(
                f"wall-x's keys file can only slice {key or 'the main state and action'}, but the group "
                f"{elsewhere[0].name!r} lies in {elsewhere[0].feature}. Remove that group first."
            )
        lines = [
            f"    {json.dumps(prefix + g.name, ensure_ascii=False)}: {json.dumps(g.span)}" for g in groups
        ]
        sections.append(f'  "{section}": {{\n' + ",\n".join(lines) + "\n  }")
    return "{\n" + ",\n".join(sections) + "\n}\n"
