"""The Distributions page: histograms, quantiles and relative actions."""

from robolens.app.pages import Page
from robolens.app.pages.distributions.view import DistributionsView
from robolens.registry import register


@register
class DistributionsPage(Page):
    name = "distributions"
    label = "Distributions"
    order = 35
    view = DistributionsView
