"""The Compare page: two datasets, or the tasks or the sessions of one."""

from robolens.app.pages import Page
from robolens.app.pages.compare.view import CompareView
from robolens.registry import register


@register
class ComparePage(Page):
    name = "compare"
    label = "Compare"
    order = 37
    view = CompareView
    commands = ("compare",)
