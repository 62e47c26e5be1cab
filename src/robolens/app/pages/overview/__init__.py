"""The Overview page: what the dataset holds, and what is wrong with it."""

from robolens.app.pages import Page
from robolens.app.pages.overview.view import OverviewView
from robolens.registry import register


@register
class OverviewPage(Page):
    name = "overview"
    label = "Overview"
    order = 10
    view = OverviewView
