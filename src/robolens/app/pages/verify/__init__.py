"""The Verify page: the open dataset beside the source that it was converted from."""

from robolens.app.pages import Page
from robolens.app.pages.verify.view import VerifyView
from robolens.registry import register


@register
class VerifyPage(Page):
    name = "verify"
    label = "Verify"
    order = 60
    view = VerifyView
    commands = ("verify",)
