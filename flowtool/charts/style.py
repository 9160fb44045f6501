"""The colors and markers of charts and clusters."""

from collections.abc import Sequence
from typing import NamedTuple

lazy from flowtool.data import NOISE_LABEL

# Four colors of Okabe and Ito's palette, then those farthest from the earlier ones under simulated color blindness.
# Only one of the first eight is blue. All are legible in both themes.
_GROUP_COLORS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#F04B1E", "#0FE1D2", "#874B00"),
    *("#B40F78", "#87A5FF", "#8769F0", "#B4D278", "#00694B"),
)
SERIES_COLOR = "#56B4E9"
"""The color of a line or an area that stands for no group."""
MARKERS = "os^Dv"
GROUP_STYLE_COUNT = len(_GROUP_COLORS) * len(MARKERS)
"""The number of distinct combinations of color and marker."""
NO_GROUP_COLOR = "#8A919C"


def get_group_color(group: int) -> str:
    """Return the color of `group`, which is the same in every view. A negative `group` means no group."""
    return NO_GROUP_COLOR if group < 0 else _GROUP_COLORS[group % len(_GROUP_COLORS)]


def get_label_style_index(labels: Sequence[str], code: int) -> int:
    """Return the group that sets the color and marker of `code`: -1 for noise, as for a missing value."""
    return -1 if 0 <= code < len(labels) and labels[code] == NOISE_LABEL else code


def get_label_color(labels: Sequence[str], code: int) -> str:
    return get_group_color(get_label_style_index(labels, code))


def get_group_marker(group: int) -> str:
    """Return the marker of `group`. It changes each time the colors repeat."""
    return MARKERS[max(group, 0) // len(_GROUP_COLORS) % len(MARKERS)]


def blend_colors(color: str, background: str, opacity: float) -> str:
    """Return the hex color of `color` drawn over `background` with `opacity` from 0 to 1."""
    channels = zip(bytes.fromhex(color[1:]), bytes.fromhex(background[1:]), strict=True)
    return (
        "#"
        + bytes(
            round(background_value + (foreground_value - background_value) * opacity)
            for foreground_value, background_value in channels
        ).hex()
    )


class ChartStyle(NamedTuple):
    background: str
    text: str
    muted_text: str
    grid: str


LIGHT_STYLE = ChartStyle("#FFFFFF", "#1F2530", "#626B7A", "#E8EBF0")
DARK_STYLE = ChartStyle("#20242C", "#E6E9EF", "#9AA3B2", "#313743")
