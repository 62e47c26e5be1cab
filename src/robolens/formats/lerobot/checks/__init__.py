"""What a LeRobot dataset's metadata declares, against its files. Each module defines a `LeRobotCheck`."""

import inspect
import pkgutil
from abc import abstractmethod
from collections.abc import Iterable
from importlib import import_module

from robolens.datasets.check import BuiltInCheck, Check, CheckContext
from robolens.findings import Finding
from robolens.formats.lerobot import loaders
from robolens.formats.lerobot.reader import LeRobotDataset

INFO = "meta/info.json"


class LeRobotCheck(BuiltInCheck):
    """A check of LeRobot's own files. It also runs on a dataset that has no rows."""

    order = 30

    @abstractmethod
    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterable[Finding]:
        """The findings for `dataset`, which is the context's."""

    def inspect(self, context: CheckContext) -> Iterable[Finding]:
        return self.check(lerobot_dataset(context), context)

    def skip_reason(self, context: CheckContext) -> str | None:
        return None


def lerobot_dataset(context: CheckContext) -> LeRobotDataset:
    """The dataset of a context in which LeRobot's checks run."""
    assert isinstance(context.dataset, LeRobotDataset)
    return context.dataset


def find_checks() -> list[type[Check]]:
    """The checks that the modules of this package and of `loaders` define."""
    packages = {__name__: __path__, loaders.__name__: loaders.__path__}
    names = [each.name for name, path in packages.items() for each in pkgutil.iter_modules(path, f"{name}.")]
    classes = (each for name in names for _, each in inspect.getmembers(import_module(name), inspect.isclass))
    return [
        each for each in dict.fromkeys(classes) if issubclass(each, LeRobotCheck) and hasattr(each, "name")
    ]
