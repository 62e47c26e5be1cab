"""What each camera typically shows on the two sides, as an episode starts."""

from html import escape
from typing import TYPE_CHECKING

from robolens.app.components import markup
from robolens.datasets.cameras import camera_name
from robolens.report.evidence import data_url
from robolens.report.thumbnails import Thumbnails

if TYPE_CHECKING:
    from robolens.comparison.result import Pair, Side

STYLE = """
.cameras { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); }
.cameras { gap: 16px 28px; }
.sides { display: grid; grid-template-columns: repeat(2, minmax(0, 480px)); gap: 8px; margin-top: 6px; }
figure { margin: 0; }
img { display: block; width: 100%; border-radius: var(--rl-radius); }
figcaption { margin-top: 4px; color: var(--rl-muted); font-size: 12px; }
.swatch { margin-left: 0; }
"""
_WIDTH = 640


def pictures_html(pair: "Pair", save: bool) -> str:
    """For each camera, the most typical first picture of each side. Nothing is downloaded."""
    from robolens.comparison.plotting import SIDE_COLORS

    def figure(side: "Side", color: str, camera: str) -> str:
        episode = side.pictures.get(camera, side.episode)
        [(*_, jpeg)] = Thumbnails(side.dataset, camera, _WIDTH, False, save).read([(episode, 0)])
        caption = f"{side.name}, episode {episode}"
        alternative = escape(f"{camera_name(camera)} of {caption}")
        picture = (
            f'<img alt="{alternative}" src="{data_url(jpeg)}">'
            if isinstance(jpeg, bytes)
            else markup.muted(jpeg)
        )
        return f"<figure>{picture}<figcaption>{markup.swatch(color, caption)}</figcaption></figure>"

    sections = [
        f'<section>{markup.heading(camera_name(key))}<div class="sides">'
        + "".join(figure(*each, key) for each in zip((pair.first, pair.other), SIDE_COLORS, strict=True))
        + "</div></section>"
        for key in pair.first.dataset.cameras
    ]
    return (
        f'<div class="cameras">{"".join(sections)}</div>'
        if sections
        else markup.muted("No camera is on both sides.")
    )
