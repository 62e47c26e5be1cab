"""A GR00T modality config as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

PoseFormat = Literal["DEFAULT", "XYZ_ROT6D", "XYZ_ROTVEC"]
_MAIN_MODALITIES = ("video", "state", "action", "language")


@dataclass(frozen=True)
class ActionConfig:
    """How one action key is learned. `rep`, `type` and `format` are the names of GR00T's enums."""

    rep: Literal["RELATIVE", "DELTA", "ABSOLUTE"] = "ABSOLUTE"
    type: Literal["EEF", "NON_EEF"] = "NON_EEF"
    format: PoseFormat = "DEFAULT"
    state_key: str | None = None


@dataclass(frozen=True)
class Modality:
    """The keys of one modality, and the steps at which they are read."""

    steps: tuple[int, ...] = (0,)
    keys: tuple[str, ...] = ()
    sin_cos_keys: tuple[str, ...] = ()
    mean_std_keys: tuple[str, ...] = ()
    action_configs: tuple[ActionConfig, ...] | None = None


@dataclass(frozen=True)
class Config:
    """GR00T's modality config for one tag.

    Attributes:
        tag: The tag's value, as in `new_embodiment`.
        others: Any further modalities, such as `mask`, each with its name.
    """

    tag: str
    state: Modality = Modality()
    action: Modality = Modality()
    video: Modality = Modality()
    language: Modality = Modality()
    others: tuple[tuple[str, Modality], ...] = ()

    @classmethod
    def of(cls, tag: str, modalities: Mapping[str, Modality]) -> "Config":
        """The config with these modalities, by name."""
        main = {name: each for name, each in modalities.items() if name in _MAIN_MODALITIES}
        others = tuple((name, each) for name, each in modalities.items() if name not in main)
        return cls(tag, **main, others=others)

    @property
    def modalities(self) -> dict[str, Modality]:
        """The modalities that have keys, by name."""
        every = {name: getattr(self, name) for name in _MAIN_MODALITIES} | dict(self.others)
        return {name: each for name, each in every.items() if each.keys}

    @property
    def has_action_configs(self) -> bool:
        """Whether it says how actions are learned. Without that, GR00T keeps no relative statistics."""
        return self.action.action_configs is not None

    @property
    def relative_keys(self) -> tuple[str, ...]:
        """The action keys that are learned relative to a state."""
        return tuple(key for key in self.action.keys if self.action_config(key).rep == "RELATIVE")

    def action_config(self, key: str) -> ActionConfig:
        """How the action `key` is learned."""
        configs = self.action.action_configs
        return configs[self.action.keys.index(key)] if configs else ActionConfig()

    def fingerprint_fields(self, key: str) -> dict[str, Any]:
        """The values that GR00T hashes into the fingerprint of `key`'s relative statistics."""
        return {
            "embodiment_tag": self.tag,
            "action_key": key,
            "action_delta_indices": list(self.action.steps),
            "state_delta_indices": list(self.state.steps),
            **vars(self.action_config(key)),
        }
