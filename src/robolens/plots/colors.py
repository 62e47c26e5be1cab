"""Colours for plots and canvases. They suit light and dark pages, so a change of theme redraws nothing."""

JOINT_COLORS = (
    *("#3b82d6", "#e8822a", "#2fa36b", "#d9534f", "#9370d8", "#1aa6b7"),
    *("#d660a8", "#a89a1c", "#a9744f", "#6c7ae0", "#74ad2f", "#7f8ea3"),
)
STATE = "#3b82d6"
ACTION = "#e8822a"
FIRST, OTHER = "#3b82d6", "#d660a8"  # of two datasets
ACCENT = "#3b82d6"
NEUTRAL = "#7d8795"
GRID = "rgba(125, 135, 149, 0.16)"
SEVERITY_COLORS = {"error": "#dc4c4c", "warning": "#d99114", "note": "#5b8fc7"}


def joint_color(position: int) -> str:
    """The colour of the joint at `position` within its group: the same in every view."""
    return JOINT_COLORS[position % len(JOINT_COLORS)]
