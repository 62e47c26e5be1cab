"""Rankings as each episode's score against its id, where a bad session shows as a cluster."""

from typing import TYPE_CHECKING

import holoviews as hv
import numpy as np

from robolens.app.loop import load_extension
from robolens.plots.episodes import plot_scatter

if TYPE_CHECKING:
    from robolens.ranking.mse_result import MseRanking
    from robolens.ranking.result import Ranking


def plot_ranking(ranking: "Ranking") -> hv.Points:
    """The flagged episodes stand out in colour."""
    ids, scores = np.array([each.episode for each in ranking]), np.array([each.score for each in ranking])
    return _by_id(ids, "Score (flagged from 1)", scores, len(ranking.flagged))


def plot_mse(ranking: "MseRanking") -> hv.Points:
    """The top stands out in colour. An episode with no score has no point."""
    return _by_id(ranking.episodes, "MSE", ranking.scores, len(ranking.top))


def _by_id(ids: np.ndarray, label: str, scores: np.ndarray, marked: int) -> hv.Points:
    load_extension()
    points = plot_scatter(ids, ("Episode", ids), (label, scores), np.arange(len(ids)) < marked)
    return points.opts(hover_tooltips=[("Episode", "@episode"), (label, "@y")])
