"""The bar with the tabs, and the buttons for the side bar and the theme."""

import panel as pn

from robolens.app.components import markup
from robolens.app.session import Session
from robolens.app.theme import css

_SVG = (
    '<svg viewBox="0 0 20 20" width="{0}" height="{0}" fill="none" stroke="currentColor" stroke-width="1.7">'
)
_MARK = _SVG.format(18) + '<circle cx="10" cy="10" r="8.5"/><path d="M5 12l3-4.5 3.5 5L15 8"/></svg>'
HEIGHT = 44


def top_bar(session: Session, *, owns_page: bool) -> pn.Row:
    """With `owns_page`, it also has the button for the theme, which in a notebook is Jupyter's."""
    look = {"margin": 0, "align": "center", "stylesheets": [css("top_bar")]}
    tabs = pn.widgets.RadioButtonGroup.from_param(
        session.param.view, css_classes=["tabs"], description=None, **look
    )
    parts = [
        markup.html(f'<p class="brand">{_MARK}robolens</p>', sizing_mode=None, width=192, **look),
        pn.widgets.Toggle.from_param(session.param.side_bar, css_classes=["icon", "side-bar"], **look),
        tabs,
        pn.layout.HSpacer(),
    ]
    if session.read_only:
        parts.append(markup.html(markup.chip("read-only"), sizing_mode=None, **look))
    if owns_page:
        theme = pn.widgets.Button(
            label="Switch between light and dark", css_classes=["icon", "theme"], **look
        )
        parts.append(theme)  # `browser_tab.js` handles its clicks
    styles = {"flex": "none", "padding-right": "10px", "border-bottom": "1px solid var(--rl-border)"}
    return markup.row(*parts, gap=4, height=HEIGHT, styles=styles)
