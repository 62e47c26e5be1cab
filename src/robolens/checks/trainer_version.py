"""Whether the chosen trainer reads the dataset's format and version at all."""

from collections.abc import Iterator

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.errors import unknown
from robolens.findings import Action, Finding
from robolens.registry import built_in, register
from robolens.trainers.trainer import Trainer


def find_trainer(name: str) -> Trainer:
    """The trainer that `check --trainer` names, or an error that lists those whose loaders are known."""
    trainers = {trainer.name: trainer for trainer in built_in(Trainer) if trainer.formats}
    if name.lower() not in trainers:
        raise unknown("trainer", name, trainers)
    return trainers[name.lower()]


@register
class TrainerVersionCheck(BuiltInCheck):
    name, label, order = "trainer_version", "Format for the trainer", 90
    needs_rows = False

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        dataset, trainer = context.dataset, context.trainer
        if trainer is None or dataset.format in trainer.formats:
            return
        message = (
            f"The dataset's format is {dataset.format_label}, which the current {trainer.label} refuses."
        )
        remedy, action, wanted = "Train on the dataset that it was made from.", None, trainer.formats[-1]
        if dataset.has_episodes:
            remedy = f"Export a copy as {wanted}, and train on that."
            action = Action(f"Export as {wanted}", ("export", "DATASET", "OUT", "--format", wanted))
        yield Finding(self.name, "error", message, remedy=remedy, action=action)
