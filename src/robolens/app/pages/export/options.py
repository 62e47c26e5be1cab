"""The options of the Export page."""

import shlex
from collections.abc import Sequence

import param

from robolens.app.options import Choice, Choices, Options
from robolens.datasets.edited import FLAGS, Edits
from robolens.errors import RobolensError
from robolens.files import as_float


class ExportOptions(Options):
    """What the copy is made of, how it is edited and split, and where it goes."""

    format = Choice(doc="It starts as one that the session's trainer reads.")
    cameras = Choices(default=[])
    merge = Choices(default=[], label="Merge with", doc="The paths or names of further datasets, in order.")
    edits = Choices(default=[], doc="Each as on a POSIX command line, such as `--drop-dimension elbow`.")
    resample = param.Number(None, label="Even clock (fps)")
    parts: "param.Selector[str]" = param.Selector(objects={"One dataset": "one", "Split": "split"})
    fractions = param.String("train=0.9,val=0.1")
    seed = param.Integer(0, allow_None=True)
    folder = param.String(label="New folder")

    def add_edits(self, arguments: Sequence[str]) -> None:
        """Add the edits among a command's `arguments`, in place of earlier ones of the same kind and name."""
        found = [
            arguments[at : at + 1 + FLAGS[word].words] for at, word in enumerate(arguments) if word in FLAGS
        ]
        rates = [as_float(each[1]) for each in found if each[0] == "--resample"]
        named = {shlex.join(each[:2]): shlex.join(each) for each in found if each[0] != "--resample"}
        earlier = [each for each in self.edits if shlex.join(edit_words(each)[:2]) not in named]
        self.param.update(edits=[*earlier, *named.values()], resample=rates[-1] if rates else self.resample)

    def chosen_edits(self) -> Edits:
        """Raises for a rate or a name that no dataset could take."""
        given: dict[str, list[object]] = {}
        for flag, *names in map(edit_words, self.edits):
            given.setdefault(FLAGS[flag].field, []).append(tuple(names) if len(names) > 1 else names[0])
        return Edits.of(**given, resample=self.resample)  # type: ignore[arg-type]


def edit_words(edit: str) -> list[str]:
    """The flag and the names of one of `ExportOptions.edits`, which may come from a link."""
    try:
        words = shlex.split(edit)
    except ValueError:
        words = []
    if (
        not words
        or words[0] == "--resample"
        or words[0] not in FLAGS
        or len(words) != 1 + FLAGS[words[0]].words
    ):
        raise RobolensError(f"{edit!r} is not an edit. Remove it.")
    return words
