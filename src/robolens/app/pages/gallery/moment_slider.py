"""The slider for the moment that the tiles show."""

from pathlib import Path
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from robolens.app.pages.gallery.options import GalleryOptions

_CSS = "input { display: block; width: 100%; margin: 0; accent-color: var(--rl-accent); }"


class MomentSlider(JSComponent):
    """Panel's slider loses steps: a value that comes back from a busy server pulls its handle back."""

    value = param.Number(allow_refs=True)

    _esm = (Path(__file__).parent / "js" / "moment_slider.js").read_text("utf-8")
    _stylesheets: ClassVar[list[str]] = [_CSS]

    def __init__(self, options: GalleryOptions, **params: Any) -> None:
        super().__init__(value=options.param.moment, **params)
        self._options = options

    def _handle_msg(self, data: Any) -> None:
        self._options.moment = float(data)
