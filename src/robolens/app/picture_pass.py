"""Looks at a session's pictures in the background, and puts what it finds into the session's ranking."""

import os
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import param

from robolens.app.computations import encoder_on_disk
from robolens.app.jobs import Work
from robolens.datasets.dataset import Dataset

if TYPE_CHECKING:
    from robolens.app.session import Session
    from robolens.ranking.result import Ranking

PICTURES_SETTING = "ROBOLENS_PICTURES"
_LOW_PRIORITY = 10


@dataclass(frozen=True, eq=False)
class PictureResult:
    """The ranking with the pictures' reasons.

    Attributes:
        missing_model: The model that would have been used, had it been on disk.
    """

    ranking: "Ranking"
    missing_model: str | None


class PicturePass(param.Parameterized):
    """It starts once the episodes are ranked by their numbers. It downloads nothing until it is told to.

    Attributes:
        job: The job for the `PictureResult`. It runs when a view requests it.
    """

    is_wanted = param.Boolean(doc="Whether to look at all.")
    may_download_model = param.Boolean()
    may_download_videos = param.Boolean(doc="For a dataset on the Hub. It is reset with the dataset.")

    def __init__(self, session: "Session") -> None:
        super().__init__(is_wanted=os.environ.get(PICTURES_SETTING, "").strip().lower() != "off")
        self._session, self._by_numbers = session, None
        self.job = session.shared_job("Looking at the pictures", self._plan)
        self.job.param.watch(self._publish, "value")
        session.ranking.param.watch(self._on_ranked, "value")
        session.param.watch(lambda event: self.param.update(may_download_videos=False), "dataset")
        self.param.watch(
            lambda *events: self.job.invalidate(), ["is_wanted", "may_download_model", "may_download_videos"]
        )

    def _plan(self) -> Work | None:
        session, ranking = self._session, self._session.ranking.value
        if ranking is None or not (self.is_wanted and session.dataset.cameras):
            return None
        downloads = self.may_download_model, self.may_download_videos
        in_background = session.dispatch is not None
        return partial(_look, session.dataset, ranking, *downloads, not session.read_only, in_background)

    def _on_ranked(self, event: Any) -> None:
        by_numbers = event.new and (event.new.by_numbers or event.new)
        if by_numbers is not self._by_numbers:
            self._by_numbers = by_numbers
            self.job.invalidate()

    def _publish(self, event: Any) -> None:
        if event.new and event.new.ranking is not self._session.ranking.value:
            self._session.ranking.value = event.new.ranking


def _look(
    dataset: Dataset, ranking: "Ranking", model: bool, videos: bool, save: bool, in_background: bool
) -> PictureResult:
    from robolens.ranking.pictures.looking import survey_pictures
    from robolens.ranking.pictures.scoring import with_pictures

    if (
        in_background and sys.platform == "linux"
    ):  # there a thread has its own priority, which its children get
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _LOW_PRIORITY)
    encoder, missing = encoder_on_disk()
    if model and missing:
        encoder, missing = missing, None
    survey = survey_pictures(dataset, list(dataset.episodes), encoder, download=videos, save=save)
    if ranking.pictures and (ranking.pictures.key, ranking.pictures.findings) == (
        survey.key,
        survey.findings,
    ):
        return PictureResult(ranking, missing)
    return PictureResult(with_pictures(ranking, dataset, survey), missing or encoder_on_disk()[1])
