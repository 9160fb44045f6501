"""Hide private labels in the names of the columns that are named after them, such as "town=Ely" or "town_Ely"."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

from flowtool import prep
from flowtool.charts.chart import Chart
from flowtool.data import Table
from flowtool.data.redaction import PrivateLabels, mask_labels
from flowtool.model import Model
from flowtool.model.supervised.model import PROBABILITY_PREFIX, PredictionColumn
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.prep.aggregation import mask_pivot_names

_MAX_SEARCH_DEPTH = 4


@dataclass(frozen=True)
class IndicatorMask:
    """Replaces names in finished text, since a column's name reaches axes, rules and sentences by many paths."""

    masked_names: Mapping[str, str]
    """The replacement for each name. A public name maps to itself, so that no shorter name matches inside it."""

    @classmethod
    def from_outputs(cls, outputs: Iterable[object], show_ids: bool = False) -> IndicatorMask:
        """Find the names in the tables and models that `outputs` are or refer to."""
        masked_names: dict[str, str] = {}
        for source in {id(source): source for output in outputs for source in _find_sources(output)}.values():
            for name, masked_name in _generate_masked_names(source, show_ids):
                if masked_names.get(name, name) == name:
                    masked_names[name] = masked_name
        return cls(masked_names if any(name != masked for name, masked in masked_names.items()) else {})

    def __bool__(self) -> bool:
        return bool(self.masked_names)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(f"(?:{'|'.join(map(re.escape, sorted(self.masked_names, key=len, reverse=True)))})(?!\\w)")

    @cached_property
    def _private_names(self) -> list[str]:
        return [name for name, masked_name in self.masked_names.items() if name != masked_name]

    def mask_text(self, text: str) -> str:
        if not self or not ("=" in text or "_" in text or "…" in text):
            return text
        pieces = self._pattern.sub(lambda match: self.masked_names[match[0]], text).split("…")
        for index in range(len(pieces) - 1):
            pieces[index : index + 2] = self._remove_elided_label(*pieces[index : index + 2])
        return "…".join(pieces)

    def _remove_elided_label(self, before: str, after: str) -> tuple[str, str]:
        """Remove what remains of a private label on either side of an ellipsis."""
        placeholder_start = mask_labels([""], [""])[0][0]
        for name in self._private_names:
            label_start = len(self.masked_names[name].rpartition(placeholder_start)[0])
            start = before.rfind(name[:label_start])
            has_prefix = start >= 0 and name.startswith(before[start:])
            if not has_prefix and not any(before.endswith(name[:stop]) for stop in range(2, label_start)):
                continue
            suffix_length = next((n for n in range(len(name) - 1, 0, -1) if after.startswith(name[-n:])), 0)
            if has_prefix or suffix_length:
                before, after = before[: start + label_start] if has_prefix else before, after[suffix_length:]
        return before, after

    def mask_chart(self, chart: Chart) -> Chart:
        return _MaskedChart(chart, self) if self else chart


@dataclass(frozen=True, eq=False)
class _MaskedChart(Chart):
    title = ""

    chart: Chart
    mask: IndicatorMask

    def get_min_height(self, width: int) -> int:
        return self.chart.get_min_height(width)

    def draw(self, figure: ChartFigure) -> None:
        self.chart.draw(figure)
        figure.replace_texts(self.mask.mask_text)


def _find_sources(item: Any, depth: int = 0) -> Iterator[Any]:
    """Yield the tables and models in `item`, and anything else that records a model's `private_labels`."""
    if isinstance(item, Table | Model) or hasattr(item, "private_labels"):
        yield item
    elif depth < _MAX_SEARCH_DEPTH and (is_dataclass(item) or isinstance(item, tuple)):
        for child in item if isinstance(item, tuple) else (getattr(item, field.name) for field in fields(item)):
            if not isinstance(child, str | int | float | type):
                yield from _find_sources(child, depth + 1)


def _generate_masked_names(source: Any, show_ids: bool) -> Iterator[tuple[str, str]]:
    private_labels: PrivateLabels
    if isinstance(source, Table):
        private_labels = prep.find_private_indicator_labels(source, show_ids)
        for column in source.schema:
            if isinstance(column, PredictionColumn):
                private_classes = column.model.private_labels.get(column.model.class_column.name, ())
                yield from _pair_names(PROBABILITY_PREFIX, column.labels, private_classes)
    else:
        private_labels = source.private_labels
    if aggregations := getattr(source, "aggregations", ()):
        yield from mask_pivot_names(aggregations, show_ids).items()
    labels_by_column: dict[str, Iterable[str]] = dict(private_labels)
    for step in getattr(source, "steps", ()):
        if isinstance(step, prep.OneHotStep):
            labels_by_column |= {name: [*filter(None, labels.values())] for name, labels in step.outputs.items()}
    for name, labels in labels_by_column.items():
        yield from _pair_names(f"{name}=", tuple(labels), private_labels.get(name, ()))


def _pair_names(prefix: str, labels: Sequence[str], private_labels: Collection[str]) -> Iterator[tuple[str, str]]:
    for label, masked_label in zip(labels, mask_labels(labels, private_labels), strict=True):
        yield prefix + label, prefix + masked_label
