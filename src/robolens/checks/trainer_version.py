"""Whether a trainer reads the dataset's format and version at all."""

from collections.abc import Iterator

from robolens.datasets.check import BuiltInCheck, CheckContext, ChosenTrainer
from robolens.display import names_listed
from robolens.errors import unknown
from robolens.findings import Action, Finding, Severity
from robolens.registry import built_in, register
from robolens.trainers.trainer import Trainer


def trainers_with_rules() -> dict[str, Trainer]:
    """The trainers for whose loaders robolens has rules, by name."""
    return {trainer.name: trainer for trainer in built_in(Trainer) if trainer.formats}


def find_trainer(name: str) -> Trainer:
    """The trainer that `check --trainer` names, or an error that lists the names."""
    trainers = trainers_with_rules()
    if name.lower() not in trainers:
        raise unknown("trainer", name, trainers)
    return trainers[name.lower()]


@register
class TrainerVersionCheck(BuiltInCheck):
    """An error for the chosen trainer. Without one, a note if only some trainers read this version."""

    name, label, order = "trainer_version", "Format for the trainer", 90

    def skip_reason(self, context: CheckContext) -> None:
        return None

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        format, trainers = context.dataset.format, trainers_with_rules().values()
        refusing = [trainer for trainer in trainers if format not in trainer.formats]
        if context.trainer:
            if format not in context.trainer.formats:
                yield _refusal(context, context.trainer.label, context.trainer, "error")
        elif 0 < len(refusing) < len(trainers):
            yield _refusal(context, names_listed([each.label for each in refusing]), refusing[0], "note")


def _refusal(context: CheckContext, who: str, trainer: ChosenTrainer, severity: Severity) -> Finding:
    dataset, wanted = context.dataset, trainer.formats[-1]
    message = f"The dataset's format is {dataset.format_label}, which the current {who} will refuse."
    if not dataset.has_episodes:
        return Finding(
            "trainer_version", severity, message, remedy="Train on the dataset that it was made from."
        )
    action = Action(f"Export as {wanted}", ("export", "DATASET", "OUT", "--format", wanted))
    remedy = f"To train there, export a copy as {wanted}."
    return Finding("trainer_version", severity, message, remedy=remedy, action=action)
