"""The check that only a raw recording needs."""

from collections.abc import Iterator

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.display import frames_text, pluralize
from robolens.findings import Fault, Finding
from robolens.formats.yam import layout

_MISSING = Fault(
    "missing_picture",
    "error",
    "Pictures of {feature} are missing in {}",
    "Copy the recording again, or leave the episode out of the conversion.",
)


class PictureFileCheck(BuiltInCheck):
    """Each row must have a picture file for each camera. This only lists folders, and decodes nothing."""

    name = "picture_files"
    hidden_by_copy = (_MISSING.check,)

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        dataset, selection = context.dataset, context.selection
        assert dataset.root
        names = layout.episode_names(dataset.root)
        for id in selection.episodes:
            first, last = selection.trims.get(id, (0, dataset.episodes[id].length - 1))
            for camera in context.subset.cameras:
                files = layout.picture_files(dataset.root / names[id], camera)
                if missing := [frame for frame in range(first, last + 1) if frame not in files]:
                    frames = (missing[0], missing[-1])
                    figures = f"{pluralize(len(missing), 'file')}, at {frames_text(*frames)}"
                    yield _MISSING.of(camera).at([id], figures, frames, size=len(missing))
