"""The options of the Normalisation page, and the request that they make."""

import os
from pathlib import Path

import param

from robolens.app.options import Choice, Options
from robolens.app.pages.normalisation.request import NormRequest
from robolens.app.session import Session
from robolens.embodiments.model import Embodiment
from robolens.trainers.trainer import KEY_OPTIONS, NormChoices, Trainer


class NormalisationOptions(Options):
    """Those that are not chosen follow the stored files. The trainer is the session's."""

    scheme = Choice(doc="How the table scales the values. It changes no file.")
    stored: "param.Selector[bool]" = param.Selector(
        objects={"True": False, "Stored": True}, label="Statistics", doc="Likewise."
    )
    kept: "param.Selector[bool]" = param.Selector(objects={"All": False, "Kept": True}, label="Episodes")
    relative: "param.Selector[bool]" = param.Selector(
        objects={"Absolute": False, "Relative": True}, label="Actions"
    )
    delta_mask = param.String(doc="For relative actions in openpi.")
    exclude = param.String(label="Exclude names with", doc="For relative actions in LeRobot.")
    folder = param.String(doc="Empty for the dataset's metadata folder.")
    allow_partial = param.Boolean(label="Leave out what cannot be read")

    def typed_folder(self, session: Session) -> Path | None:
        """It raises if the page may not open the folder."""
        return session.access.readable(self.folder) if self.folder.strip() else None

    def request(self, session: Session, trainer: Trainer, accept: tuple[str, ...]) -> NormRequest:
        """What these options ask for. The session's embodiment must be resolved."""
        embodiment, source = session.resolved_embodiment.value, session.embodiment
        keys = {"state_key": session.state_key, "action_key": session.action_key}
        takes_keys = set(KEY_OPTIONS) <= set(trainer.options)
        # Keys or a horizon that the command has no option for can only be given in a saved embodiment.
        is_changed = (any(keys.values()) and not takes_keys) or (
            session.horizon is not None and trainer.follows_embodiment
        )
        name = None if isinstance(source, Embodiment) or is_changed else os.fspath(source or "")
        dims = getattr(self, trainer.relative_dims_option).strip() if trainer.relative_dims_option else ""
        options = trainer.options_for(
            NormChoices(session.dataset, embodiment, bool(name), self.relative, dims)
        )
        return NormRequest(
            session.dataset,
            trainer,
            options | keys if takes_keys else options,
            name if options.get("embodiment") is embodiment else None,
            self.typed_folder(session),
            session.review_file,
            self.allow_partial,
            self.kept,
            accept,
        )
