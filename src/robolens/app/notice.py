"""The banner that says what has changed on disk."""

from html import escape
from typing import TYPE_CHECKING

from robolens.app.links import Links

if TYPE_CHECKING:
    from robolens.app.session import Session


def show_notice(banner: Links, session: "Session") -> None:
    """Put the session's notice in `banner`. It can be dismissed unless the dataset cannot be shown."""
    text, tone = session.notice or ("", "")
    dismiss = (
        ""
        if session.disk.is_outdated
        else banner.link_to("Dismiss", lambda: setattr(session, "notice", None))
    )
    role = "alert" if tone == "error" else "status"
    banner.show_markup(
        f'<p class="message notice {tone}" role="{role}"><span>{escape(text)}</span>{dismiss}</p>'
    )
    banner.visible = bool(text)
