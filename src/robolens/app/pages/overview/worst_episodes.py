"""The top of the ranking, as pictures with their reasons."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.picture_status import PictureStatus
from robolens.app.jobs import Work
from robolens.app.session import Session
from robolens.app.theme import css
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Joint
from robolens.errors import CancelledError, MissingPictureError, RobolensError
from robolens.plots import colors
from robolens.plots.svg import curves_svg

if TYPE_CHECKING:
    from robolens.ranking.result import RankedEpisode, Ranking

_CARDS = 6
_PICTURE_SIZE = (400, 300)
_CSS = css("cards") + f".card {{ --state: {colors.STATE}; --action: {colors.ACTION}; }}"


class WorstEpisodes(View):
    """A click plays the episode at its first reason. Where it has no picture, its joint is plotted."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._pictures = session.shared_job("Reading pictures", self._plan_pictures)
        self._cards = ClickableHTML(stylesheets=[_CSS])
        self._layout = markup.column(
            self._cards, self.alert, self.status(session.ranking), self.subview(PictureStatus), gap=6
        )
        self.watch(self._pictures.invalidate, "value", of=session.ranking)
        self.follow(self._show)

    def _plan_pictures(self) -> Work | None:
        session = self.session
        ranking, embodiment = session.ranking.value, session.resolved_embodiment.value
        if ranking is None or embodiment is None:
            return None
        return partial(_pictures_html, session.dataset, _worst(ranking), embodiment.joints)

    @param.depends("session.ranking.value", "session.verdicts.value", "_pictures.value")
    def _show(self) -> None:
        session, cards, ranking = self.session, self._cards, self.session.ranking.value
        self._layout.visible = session.dataset.has_episodes
        if ranking is None:
            cards.show_markup(markup.heading("Worst episodes"))
            return
        flagged, button = ranking.flagged, ""
        if flagged:
            review = self.showing_errors()(partial(session.review_episodes, flagged))
            key = (session.dataset.cache_key, *flagged)
            button = cards.link_to(f"Review the {len(flagged):,} flagged", review, key)
        aside = (
            f"{len(flagged):,} of {len(ranking):,} flagged"
            if flagged
            else "None stands out. These come closest"
        )
        header = (
            f'<header>{markup.heading("Worst episodes", aside)}<span class="buttons">{button}</span></header>'
        )
        listed = "".join(self._card(each, ranking.labels) for each in _worst(ranking))
        cards.show_markup(f'{header}<div class="cards">{listed}</div>')

    def _card(self, ranked: "RankedEpisode", labels: Mapping[str, str]) -> str:
        session, id = self.session, ranked.episode
        reason = next(iter(ranked.findings), None)
        play = partial(session.go_to_finding, id, reason) if reason else partial(session.go_to, id)
        link = self._cards.link_attribute(
            self.showing_errors()(play), (session.dataset.cache_key, id, reason)
        )
        mark = session.verdict_snapshot and session.verdict_snapshot.marks.get(id)
        chips = markup.chip(labels[reason.check], "warning" if ranked.flagged else "") if reason else ""
        chips += (
            markup.chip(mark.verdict, markup.VERDICT_TONES[mark.verdict]) if mark and mark.verdict else ""
        )
        picture = (self._pictures.value or {}).get(id, "")
        return (
            f'<button class="card" aria-label="Episode {id}" {link}><span class="picture">{picture}</span>'
            f'<span class="title"><b>Episode {id}</b>{chips}</span>'
            f'<span class="muted">{escape(reason.message) if reason else ""}</span></button>'
        )


def _worst(ranking: "Ranking") -> list["RankedEpisode"]:
    return list(map(ranking.episode, ranking.flagged[:_CARDS])) or list(ranking.episodes[:_CARDS])


def _pictures_html(
    dataset: Dataset, worst: Sequence["RankedEpisode"], joints: Sequence[Joint]
) -> dict[int, str]:
    from robolens.report.evidence import telling_curves, telling_picture
    from robolens.video.isolation import DecoderPool

    def picture(ranked: "RankedEpisode") -> str:
        id, reason = ranked.episode, next(iter(ranked.findings), None)
        with suppress(MissingPictureError):
            camera, url = telling_picture(dataset, id, reason, _PICTURE_SIZE, decoders, download=False)
            return f'<img alt="Episode {id}, {escape(camera)}" src="{url}">'
        label, curves = telling_curves(dataset, id, reason, joints)
        plot = curves_svg(curves, reason.frames if reason else None, None, label, axes=False)
        return f"{plot}<small>{escape(label)}{' · no picture' if dataset.cameras else ''}</small>"

    pictures = {}
    with DecoderPool() as decoders:
        for ranked in worst:
            try:
                pictures[ranked.episode] = picture(ranked)
            except CancelledError:
                raise
            except RobolensError as error:
                pictures[ranked.episode] = f'<small title="{escape(str(error))}">It cannot be read</small>'
    return pictures
