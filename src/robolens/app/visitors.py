"""Who may see the page."""

from ipaddress import ip_address
from typing import Any

import panel as pn

REFUSAL = (
    "This explorer serves only the machine that it runs on. Reach it through an SSH tunnel, or ask its "
    "owner to turn on Panel's authentication or to start it with --allow-remote."
)
_PROXY_HEADERS = {"forwarded", "x-forwarded-for", "x-real-ip"}


def is_welcome(request: Any) -> bool:
    """Whether a request comes from this machine, or from someone who has logged in."""
    if (pn.config.basic_auth or pn.config.oauth_provider) and pn.state.user not in (None, "guest"):
        return True
    # Bokeh's proxy of the request may take its headers from a token that the visitor wrote.
    return is_local(getattr(request, "_request", request))


def is_local(request: Any) -> bool:
    """Whether it came over loopback, and not through a proxy, which speaks for other machines."""
    if request is None or _PROXY_HEADERS & {name.lower() for name in request.headers}:
        return False
    try:
        address = ip_address(request.remote_ip)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
