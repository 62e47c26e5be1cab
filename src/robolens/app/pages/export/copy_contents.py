"""The preview of what a copy holds: its parts, sources, features and tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import param

from robolens.app.components import markup
from robolens.app.pages.export.options import ExportOptions
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.edited import editable_features
from robolens.display import id_ranges, join_names

if TYPE_CHECKING:
    from robolens.export.content import CopyContent
    from robolens.export.splitting import SplitRequest

_MOST_ROWS, _MOST_NAMES = 12, 8
_STYLE = """
section { display: grid; gap: 10px; }
.features td:first-child { min-width: 180px; }
th:last-child, td:last-child { padding-right: 0; }
"""


class CopyContents(View):
    """The parts are drawn as the export will draw them."""

    options_class = ExportOptions

    content: "CopyContent | None" = param.Parameter()  # type: ignore[assignment]
    split: "SplitRequest | None" = param.Parameter()  # type: ignore[assignment]

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._tables, self._dealing = markup.html(stylesheets=[_STYLE]), self.job("Dealing the episodes")
        self._layout = markup.column(
            markup.html(markup.heading("Preview")), self.status(self._dealing), self._tables, gap=6
        )
        self.follow(self._show)

    @param.depends("content", "split")
    def _show(self) -> None:
        self._layout.visible = self.content is not None
        self._dealing.clear()
        if self.content is None:
            return
        show = partial(self._show_tables, self.content)
        show({})
        if self.split:
            self._dealing.start(
                partial(_deal, self.content, self.split, not self.session.read_only), then=show
            )

    def _show_tables(self, content: "CopyContent", parts: Mapping[str, Sequence[int]]) -> None:
        features = f'<div class="features">{_features_table(content)}</div>'
        tables = [_episodes_table(content, parts), features, _tasks_table(content, parts)]
        self._tables.object = f"<section>{''.join(f'<div>{each}</div>' for each in tables if each)}</section>"


def _deal(content: "CopyContent", split: "SplitRequest", save: bool) -> Mapping[str, Sequence[int]]:
    from robolens.export.splitting import split_content

    return split_content(content, split, save)[0]


def _episodes_table(content: "CopyContent", parts: Mapping[str, Sequence[int]]) -> str:
    """A row for each part and source. It is empty if there is only one."""
    names, rows = [each.stored.name for each in content.sources], []
    for part, ids in (parts or {"": list(content.dataset.episodes)}).items():
        for at, name in enumerate(names):
            if own := [id for id in ids if content.places[id][0] == at]:
                listed = id_ranges([content.places[id][1] for id in own], 5)
                rows.append(
                    [part, name, listed, len(own), sum(content.dataset.episodes[id].length for id in own)][
                        not parts :
                    ]
                )
    header = ["Part", "From", "Ids", "Episodes", "Frames"][not parts :]
    return markup.table(header, rows, 2 * _MOST_ROWS) if len(rows) > 1 else ""


def _features_table(content: "CopyContent") -> str:
    rows = [
        (
            each.key,
            " × ".join(map(str, each.shape)),
            join_names(each.names, _MOST_NAMES) if each.is_numeric and each.names else "",
        )
        for each in editable_features(content.dataset)
    ]
    return markup.table(
        [f"Feature, at {content.dataset.fps:g} fps", "Shape", "Dimensions"], rows, 2 * _MOST_ROWS
    )


def _tasks_table(content: "CopyContent", parts: Mapping[str, Sequence[int]]) -> str:
    episodes = content.dataset.episodes
    counts = {
        name: Counter(task for id in ids for task in episodes[id].tasks)
        for name, ids in (parts or {"Episodes": list(episodes)}).items()
    }
    tasks = sum(counts.values(), Counter[str]()).most_common()
    return markup.table(
        ["Task", *counts], [[task, *(c[task] for c in counts.values())] for task, _ in tasks], _MOST_ROWS
    )
