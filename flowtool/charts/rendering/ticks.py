"""The positions and labels of axis ticks."""

from datetime import UTC

import numpy as np
from matplotlib import dates, ticker

from flowtool.data import Column, ColumnType
from flowtool.data.column_values import format_duration
from flowtool.data.redaction import HiddenAxisColumn
from flowtool.data.value_formatting import MILLISECONDS_PER_DAY, truncate_text
from flowtool.language import format_number
from flowtool.utils.formatting import format_display_number

Ticks = list[tuple[float, str]]

_DURATION_STEP_SECONDS = [n * unit for unit in (1, 60) for n in (1, 2, 5, 10, 15, 30)]
_DURATION_STEP_SECONDS += [hours * 3600 for hours in (1, 2, 3, 6, 12, 24, 48, 120, 240)]
_DATE_LIMITS = (-700_000, 2_900_000)  # days since 1970, within the years 1 to 9999 that matplotlib can label
TICK_STEPS = [1, 2, 5, 10]


def format_numeric_tick_label(value: float, axis_range: float) -> str:
    """Format `value`, with a suffix M, B or T if `axis_range` is large: incomes in đồng have eight digits."""
    for unit, suffix in (1e15, ""), (1e12, "T"), (1e9, "B"), (1e6, "M"):
        if axis_range >= unit:
            return format_display_number(value / unit) + suffix if suffix and value else format_display_number(value)
    return format_number(0 if abs(value) < axis_range * 1e-9 else value, ",.12g")


def compute_ticks(
    column: Column, low: float, high: float, axis_length: float, vertical: bool, max_label_length: int = 24
) -> Ticks:
    """Return the ticks from `low` to `high` on an axis of `axis_length` pixels.

    The labels are plain text and must be escaped before matplotlib draws them.
    """
    if isinstance(column, HiddenAxisColumn):
        return []
    if column.type == ColumnType.NOMINAL:
        codes = range(max(0, int(np.ceil(low))), min(len(column.labels), int(np.floor(high)) + 1))
        codes = codes[:: max(1, int(np.ceil(len(codes) * (16 if vertical else 44) / axis_length)))]
        label_length = max_label_length if vertical else max(4, int(axis_length / max(high - low, 1) * codes.step / 8))
        return [(position, truncate_text(column.labels[position], label_length)) for position in codes]
    if (
        column.type == ColumnType.DATE
        and _DATE_LIMITS[0] < low
        and high < _DATE_LIMITS[1]
        and high - low > 10_000 / MILLISECONDS_PER_DAY
    ):
        return _compute_date_ticks(low, high, max(1, int(axis_length / (45 if vertical else 125))), vertical)
    if column.is_duration and (ticks := _compute_duration_ticks(low, high, axis_length / (34 if vertical else 85))):
        return ticks
    positions = ticker.MaxNLocator(max(2, int(axis_length / (34 if vertical else 85))), steps=TICK_STEPS).tick_values(
        low, high
    )
    return [
        (float(position), format_numeric_tick_label(position, high - low))
        for position in positions
        if low <= position <= high
    ]


def _compute_duration_ticks(low: float, high: float, max_count: float) -> Ticks:
    """Return ticks at round times, or none if the range is too narrow or too wide for h:mm:ss."""
    step = next((s for s in _DURATION_STEP_SECONDS if s * max(2, max_count) >= (high - low) * 86_400 >= 2 * s), 0)
    multiples = range(int(np.ceil(low * 86_400 / step)), int(np.floor(high * 86_400 / step)) + 1) if step else ()
    return [(multiple * step / 86_400, format_duration(multiple * step / 86_400)) for multiple in multiples]


def _compute_date_ticks(low: float, high: float, max_count: int, vertical: bool) -> Ticks:
    locator = dates.AutoDateLocator(UTC, minticks=3, maxticks=11)  # type: ignore[no-untyped-call]
    candidates = locator.tick_values(*dates.num2date([low, high], UTC))  # type: ignore[no-untyped-call]
    positions = np.array([position for position in candidates if low <= position <= high])
    positions = positions[:: max(1, -(-len(positions) // max_count))]
    timestamps = np.round(positions * MILLISECONDS_PER_DAY).astype(np.int64).view("datetime64[ms]")
    unit = next(
        u for u in ("Y", "M", "D", "m", "s", "ms") if (timestamps.astype(f"datetime64[{u}]") == timestamps).all()
    )
    labels = (
        str(timestamp).replace("T", "\n" if vertical else " ") for timestamp in timestamps.astype(f"datetime64[{unit}]")
    )
    return list(zip(positions.tolist(), labels, strict=True))
