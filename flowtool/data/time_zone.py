"""The UTC offsets of a date column.

A date column holds local times, which is what formulas, charts and models read. Its `TimeZone` gives each value's
offset. Readers and writers exchange *packed* timestamps, which carry the offset in their low bits.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

type DateArray = NDArray[np.datetime64]
type PackedBlockMapper = Callable[[Callable[[DateArray], Any]], Iterable[Any]]
"""Applies a function to the packed timestamps of each block."""

NO_OFFSET = -2048
"""The offset, in minutes, of a timestamp that states none."""
MAX_TRANSITIONS = 500_000
"""With more changes of offset than this, a column is converted to a single offset."""

_OFFSET_BITS = 12
_MINUTE, _DAY = 60_000, 86_400_000


def pack_timestamps(local_times: DateArray, offset_minutes: Any = NO_OFFSET) -> DateArray:
    packed = (local_times.view(np.int64) << _OFFSET_BITS) + (offset_minutes - NO_OFFSET)
    return np.where(np.isnat(local_times), np.datetime64("NaT", "ms"), packed.view("M8[ms]"))


def unpack_timestamps(packed: DateArray) -> tuple[DateArray, NDArray[np.int64]]:
    """Return the local times and the offsets in minutes. A missing value has `NO_OFFSET`."""
    bits = packed.view(np.int64)
    local_times = np.where(np.isnat(packed), np.datetime64("NaT", "ms"), (bits >> _OFFSET_BITS).view("M8[ms]"))
    return local_times, (bits & (1 << _OFFSET_BITS) - 1) + NO_OFFSET


def format_offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


@dataclass(frozen=True)
class TimeZone:
    """A step function from local time to UTC offset, both in milliseconds.

    A local time that occurs with several offsets, as when daylight saving time ends, is stored 1 ms later for each
    further offset. That step's offset is 1 ms larger too, so the instant stays exact.
    """

    offsets: tuple[int, ...] = (0,)
    transitions: tuple[int, ...] = ()
    """The ascending local times at which the second and later `offsets` start."""
    name: str = ""
    """The name that a Parquet file or a DataFrame gave, such as Asia/Ho_Chi_Minh."""
    is_lossy: bool = False
    """Whether the values were converted to one offset because of `MAX_TRANSITIONS`."""

    @classmethod
    def fit(cls, map_blocks: PackedBlockMapper, name: str = "") -> TimeZone | None:
        """Return the zone that gives each packed timestamp its offset, or None if none has an offset."""
        packed_days = np.unique(np.concatenate(list(map_blocks(_find_unique_packed_days))))
        days, offsets = unpack_timestamps(packed_days)
        if not len(offsets):
            return None
        if offsets.min() == offsets.max():
            return cls((int(offsets[0]) * _MINUTE,), name=name)
        # Only a day with several offsets needs its individual timestamps.
        mixed_days = days[1:][days[1:] == days[:-1]]

        def find_timestamps_on_mixed_days(packed: DateArray) -> DateArray:
            local_times, block_offsets = unpack_timestamps(packed)
            return np.unique(packed[(block_offsets != NO_OFFSET) & np.isin(local_times.astype("M8[D]"), mixed_days)])

        points = packed_days[~np.isin(days, mixed_days)]
        for block_points in map_blocks(find_timestamps_on_mixed_days):
            if len(points := np.union1d(points, block_points)) > MAX_TRANSITIONS:
                unique_offsets, counts = np.unique(offsets, return_counts=True)
                return cls((int(unique_offsets[counts.argmax()]) * _MINUTE,), is_lossy=True)
        local_times, offsets = unpack_timestamps(points)
        indices = np.arange(len(points))
        starts = np.maximum.accumulate(local_times.view(np.int64) - indices) + indices
        steps = offsets * _MINUTE + starts - local_times.view(np.int64)
        changes = np.flatnonzero(np.diff(steps)) + 1
        return cls(tuple(steps[np.append(0, changes)].tolist()), tuple(starts[changes].tolist()), name)

    @cached_property
    def _arrays(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return np.array(self.offsets, np.int64), np.array(self.transitions, np.int64)

    @property
    def arrow_name(self) -> str:
        """The closest zone that Arrow and pandas can express, with one zone for the whole column."""
        return self.name or ("UTC" if self.transitions else format_offset(self.offsets[0] // _MINUTE))

    def get_offset_milliseconds(self, milliseconds: NDArray[Any]) -> NDArray[np.int64]:
        offsets, transitions = self._arrays
        return offsets[np.searchsorted(transitions, milliseconds, "right")]

    def to_utc(self, values: DateArray) -> DateArray:
        return np.asarray(values - self.get_offset_milliseconds(values.view(np.int64)).astype("m8[ms]"))

    def split_values(self, values: DateArray) -> tuple[DateArray, NDArray[np.int64]]:
        """Return the exact local times of a column's `values`, and their offsets in minutes."""
        minutes, delays = np.divmod(self.get_offset_milliseconds(values.view(np.int64)), _MINUTE)
        return values - delays.astype("m8[ms]"), minutes

    def to_column_values(self, packed: DateArray) -> DateArray:
        """Return the values that give the instants of `packed` in this zone. A time without an offset is kept."""
        values, minutes = unpack_timestamps(packed)
        milliseconds = values.view(np.int64)
        rows = np.flatnonzero(minutes != NO_OFFSET)
        for delay in range(int((self._arrays[0] % _MINUTE).max()) + 1):
            matches = self.get_offset_milliseconds(milliseconds[rows] + delay) == minutes[rows] * _MINUTE + delay
            milliseconds[rows[matches]] += delay
            rows = rows[~matches]
        milliseconds[rows] += self.get_offset_milliseconds(milliseconds[rows]) - minutes[rows] * _MINUTE
        return values


def pack_column_values(values: DateArray, time_zone: TimeZone | None) -> DateArray:
    return pack_timestamps(*time_zone.split_values(values)) if time_zone else pack_timestamps(values)


def unpack_column_values(packed: DateArray, time_zone: TimeZone | None) -> DateArray:
    return time_zone.to_column_values(packed) if time_zone else unpack_timestamps(packed)[0]


def fit_and_unpack(packed: DateArray, zone_name: str = "") -> tuple[TimeZone | None, DateArray]:
    """Return the zone and the values of a column that has the single block `packed`."""
    time_zone = TimeZone.fit(lambda function: [function(packed)], zone_name)
    return time_zone, unpack_column_values(packed, time_zone)


def _find_unique_packed_days(packed: DateArray) -> DateArray:
    local_times, offsets = unpack_timestamps(packed)
    has_offset = offsets != NO_OFFSET
    days = local_times.view(np.int64)[has_offset] // _DAY * _DAY
    return np.unique(pack_timestamps(days.view("M8[ms]"), offsets[has_offset]).view(np.int64)).view("M8[ms]")
