"""The Gallery page: what did all the episodes look like?"""

from robolens.app.pages import Page
from robolens.app.pages.gallery.view import GalleryView
from robolens.registry import register


@register
class GalleryPage(Page):
    name = "gallery"
    label = "Gallery"
    order = 20
    view = GalleryView
