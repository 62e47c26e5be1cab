"""The row of controls at the top of the Normalisation page, and the defaults that they start from."""

from functools import partial
from typing import Any

import panel as pn
import param

from robolens.app.catalog import dataset_id
from robolens.app.components.fields import Field, buttons_field
from robolens.app.components.markup import FILL
from robolens.app.jobs import Work
from robolens.app.pages.normalisation.options import NormalisationOptions
from robolens.app.pages.normalisation.stored_settings import StoredSettings, read_stored_settings
from robolens.app.session import Session
from robolens.app.view import View
from robolens.registry import built_in, find
from robolens.trainers.trainer import Trainer


class NormControls(View):
    """They start from the settings of the dataset's own files, as far as the user has not chosen others.

    A typed folder changes none of them, since the click on a button may follow before a change is seen.

    Attributes:
        reading: The job for the `StoredSettings`.
    """

    options_class = NormalisationOptions
    options: NormalisationOptions

    trainer: "param.Selector[str]" = param.Selector(
        doc="The session's. Without one, the one that was last used or that fits."
    )
    ready = param.Boolean(doc="Whether the options have their defaults for the present inputs.")

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.param.trainer.objects = {each.label: each.name for each in built_in(Trainer)}
        self.reading = session.shared_job("Reading the stored settings", self._plan_reading)
        self._read = self._stored = StoredSettings("")
        self._read_for: tuple[object, ...] = ()
        self.trainer = self._default_trainer
        option = self.options.param
        self._relative, self.stored_field = buttons_field(option.relative), buttons_field(option.stored)
        names = filter(None, (each.relative_dims_option for each in built_in(Trainer)))
        self._dims = {name: Field(option[name], layout={"width": 140, "visible": False}) for name in names}
        self._layout = pn.FlexBox(
            *(buttons_field(self.param.trainer), buttons_field(option.scheme), self.stored_field),
            *(buttons_field(option.kept), self._relative, *self._dims.values()),
            gap="8px 14px",
            styles={"flex": "none"},
            **FILL,
        )
        self.watch(self._suggest, "error", of=self.reading)
        self.follow(self._suggest, self._choose_trainer)

    def keep_as_shown(self) -> None:
        """Go on with the options on screen, even if the stored settings have not been read yet."""
        self.session.resolved_embodiment.wait()
        self.reading.cancel()
        self._suggest()

    def take_as_stored(self) -> None:
        """Make the options on screen the defaults, as a new page would after they have been written."""
        options, dims = self.options, find(Trainer, self.trainer).relative_dims_option
        settings = {"kept": options.kept, "allow_partial": options.allow_partial}
        typed = getattr(options, dims) if dims and options.relative else None
        self._stored = StoredSettings(self.trainer, settings, relative=options.relative, relative_dims=typed)
        self._suggest()

    @property
    def _default_trainer(self) -> str:
        session, trainers = self.session, built_in(Trainer)
        embodiment = session.resolved_embodiment.value
        fitting = [each for each in trainers if each.follows_embodiment and embodiment and embodiment.config]
        fitting += [each for each in trainers if session.dataset.format in each.formats]
        fitting += [each for each in trainers if not each.formats]
        return session.trainer or self._stored.trainer or fitting[0].name

    @param.depends("trainer")
    def _choose_trainer(self) -> None:
        if self.trainer != self._default_trainer:
            self.session.trainer = self.trainer

    def _plan_reading(self) -> Work | None:
        session = self.session
        if session.resolved_embodiment.value is None:
            return None
        return partial(read_stored_settings, session.dataset, session.trainer)

    @param.depends(
        *("session.dataset", "session.trainer", "session.resolved_embodiment.value", "reading.value"),
        *("options.relative", "options.scheme"),
    )
    def _suggest(self) -> None:
        session = self.session
        inputs = (dataset_id(session.dataset), session.trainer)
        if inputs != self._read_for:
            self._read_for, self.ready = inputs, False
            self.reading.invalidate()
        self.reading.request()
        if (stored := self.reading.value) and stored is not self._read:
            self._read = self._stored = stored
            self.ready = False
            values = dict.fromkeys(("horizon", "state_key", "action_key")) | dict(stored.session_values)
            session.suggest(**values | {"embodiment": session.first_embodiment or values.get("embodiment")})
        if session.resolved_embodiment.value is None:
            self.ready = False
        elif not self.reading.running:
            self.trainer = self._default_trainer
            self._suggest_for(find(Trainer, self.trainer))
            self.ready = True

    def _suggest_for(self, trainer: Trainer) -> None:
        options, embodiment = self.options, self.session.resolved_embodiment.value
        stored = self._stored if self._stored.trainer == trainer.name else StoredSettings("")
        can_be_relative, relative = trainer.supports_relative(embodiment), stored.relative
        if relative is None:
            is_given = trainer.follows_embodiment and not embodiment.inferred
            relative = is_given and any(group.relative for group in embodiment.actions)
        defaults = {name: stored.settings.get(name, False) for name in ("kept", "allow_partial")}
        if name := trainer.relative_dims_option:
            usual = trainer.default_relative_dims(self.session.dataset, embodiment)
            defaults[name] = usual if stored.relative_dims is None else stored.relative_dims
        options.suggest(relative=relative and can_be_relative, **defaults)
        if not can_be_relative:
            options.restore({}, ["relative"])
        options.offer("scheme", list(trainer.schemes))
        self._relative.widget.disabled = not can_be_relative
        for each, field in self._dims.items():
            field.visible = options.relative and each == name
