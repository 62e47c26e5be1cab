"""The Overview page: can I train on this?"""

from robolens.app.pages import Page
from robolens.app.pages.overview.view import OverviewView
from robolens.registry import register


@register
class OverviewPage(Page):
    name = "overview"
    label = "Overview"
    order = 10
    view = OverviewView
