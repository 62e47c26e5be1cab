"""The explorer in a notebook cell."""

import os
from typing import Any

from robolens.app.access import Access
from robolens.app.catalog import DatasetCatalog, datasets_in
from robolens.app.event_loop import load_extension
from robolens.app.explorer import Explorer
from robolens.app.pages import find_page, import_pages
from robolens.app.session import Session
from robolens.app.view import View
from robolens.demo import cached_demo
from robolens.errors import RobolensError, unknown
from robolens.files import typed_path
from robolens.formats.opening import DatasetSources, open_datasets, open_together

_OPTIONS = ("embodiment", "state_key", "action_key", "horizon", "trainer", "episode", "frame")


def explore(
    dataset: DatasetSources | Session | None = None,
    view: str | None = None,
    *,
    review: str | os.PathLike[str] | None = None,
    raw: str | os.PathLike[str] | None = None,
    read_only: bool = False,
    **options: Any,
) -> View:
    """The explorer, or one view of it, to show in a notebook cell.

    What it shows is in its `session`: set `session.episode` or `session.frame` and the cell follows,
    and the reverse. `session.pages` has each page's options. It can be put in any Panel layout.

    Args:
        dataset: Any `Dataset`, a path or a repo id, or a list of them to take as one; the demo if not given.
            Or the `session` of an earlier call, for views that move together.
        view: The name of a page, such as `review`, to show that page alone.
        review: The file of verdicts, if not the dataset's own.
        raw: For the view `verify`, the recording to compare with.
        read_only: Turn off every write.
        options: Where to start: `embodiment`, `state_key`, `action_key`, `horizon`, `trainer`, `episode`
            and `frame`.
    """
    view_class = None if view is None else find_page(view).view
    if unexpected := options.keys() - _OPTIONS:
        raise unknown("option", min(unexpected), _OPTIONS)
    if raw is not None and view != "verify":
        raise RobolensError('`raw` is for the Verify view. Give view="verify" too.')
    import_pages()
    load_extension()
    if isinstance(dataset, Session):
        session = dataset
        session.param.update(options)
    else:
        opened = open_together(open_datasets(cached_demo(print) if dataset is None else dataset, review))
        file = None if review is None else typed_path(review).absolute()
        start = "review" if "episode" in options else "overview"
        session = Session(opened, access=Access(read_only=read_only), review=file, view=start, **options)
    if raw is not None:
        session.pages["verify"].param.update(source=os.fspath(raw))
    if view_class:
        return view_class(session)
    return Explorer(
        session, DatasetCatalog(datasets_in(session.dataset), session.access, session.review_file is not None)
    )
