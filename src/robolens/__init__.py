"""Exact statistics, ranked episodes and a frame-exact player for robot demonstration datasets.

The names in `__all__` are the public interface. Each loads on first use, so importing is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robolens.version import __version__ as __version__

if TYPE_CHECKING:
    from robolens.app.notebook import explore as explore
    from robolens.checks.runner import check as check
    from robolens.comparison.compare import compare as compare
    from robolens.datasets.arrays import ArrayDataset as ArrayDataset
    from robolens.datasets.check import Check as Check
    from robolens.datasets.dataset import Dataset as Dataset
    from robolens.embodiments.files import write_embodiment as write_embodiment
    from robolens.embodiments.loading import load_embodiment as load_embodiment
    from robolens.embodiments.saved import save_embodiment as save_embodiment
    from robolens.errors import DatasetChangedError as DatasetChangedError
    from robolens.errors import RobolensError as RobolensError
    from robolens.export.exporting import export_dataset as export_dataset
    from robolens.export.exporting import merge_datasets as merge_datasets
    from robolens.export.exporting import split_dataset as split_dataset
    from robolens.findings import Finding as Finding
    from robolens.formats.format import Format as Format
    from robolens.formats.opening import open_dataset as open_dataset
    from robolens.parallel import running as running
    from robolens.ranking.advice import advise as advise
    from robolens.ranking.mse import rank_by_mse as rank_by_mse
    from robolens.ranking.rank import rank as rank
    from robolens.ranking.signal import Signal as Signal
    from robolens.registry import register as register
    from robolens.report.contact_sheet import gallery as gallery
    from robolens.report.contact_sheet import overlay as overlay
    from robolens.report.episode_plot import plot_episode as plot_episode
    from robolens.stats.features import summarize as summarize
    from robolens.stats.relative import summarize_relative as summarize_relative
    from robolens.trainers.gr00t import gr00t_stats_valid as gr00t_stats_valid
    from robolens.trainers.gr00t import norm_gr00t as norm_gr00t
    from robolens.trainers.lerobot import norm_lerobot as norm_lerobot
    from robolens.trainers.openpi import norm_openpi as norm_openpi
    from robolens.trainers.wallx import norm_wallx as norm_wallx
    from robolens.verdicts.marks import UnresolvedVerdictsError as UnresolvedVerdictsError
    from robolens.verdicts.marks import VerdictConflictError as VerdictConflictError
    from robolens.verdicts.review import open_review as open_review
    from robolens.verification.verify import verify as verify

_HOMES = {
    "ArrayDataset": "datasets.arrays",
    "Check": "datasets.check",
    "Dataset": "datasets.dataset",
    "DatasetChangedError": "errors",
    "Finding": "findings",
    "Format": "formats.format",
    "RobolensError": "errors",
    "Signal": "ranking.signal",
    "UnresolvedVerdictsError": "verdicts.marks",
    "VerdictConflictError": "verdicts.marks",
    "advise": "ranking.advice",
    "check": "checks.runner",
    "compare": "comparison.compare",
    "explore": "app.notebook",
    "export_dataset": "export.exporting",
    "gallery": "report.contact_sheet",
    "gr00t_stats_valid": "trainers.gr00t",
    "load_embodiment": "embodiments.loading",
    "merge_datasets": "export.exporting",
    "norm_gr00t": "trainers.gr00t",
    "norm_lerobot": "trainers.lerobot",
    "norm_openpi": "trainers.openpi",
    "norm_wallx": "trainers.wallx",
    "open_dataset": "formats.opening",
    "open_review": "verdicts.review",
    "overlay": "report.contact_sheet",
    "plot_episode": "report.episode_plot",
    "rank": "ranking.rank",
    "rank_by_mse": "ranking.mse",
    "register": "registry",
    "running": "parallel",
    "save_embodiment": "embodiments.saved",
    "split_dataset": "export.exporting",
    "summarize": "stats.features",
    "summarize_relative": "stats.relative",
    "verify": "verification.verify",
    "write_embodiment": "embodiments.files",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robolens' has no attribute {name!r}")
    return getattr(import_module(f"robolens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
