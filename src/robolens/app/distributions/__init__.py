"""The Distributions view: histograms, quantiles and relative actions."""

from robolens.app.distributions.view import DistributionsView

__all__ = ["DistributionsView"]
