"""The Normalisation page: the values that the network will get, and the trainer's files."""

from robolens.app.pages import Page
from robolens.app.pages.normalisation.view import NormalisationView
from robolens.registry import register


@register
class NormalisationPage(Page):
    name = "normalisation"
    label = "Normalisation"
    order = 40
    view = NormalisationView
    commands = ("norm",)
