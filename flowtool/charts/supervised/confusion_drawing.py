"""Drawing of confusion matrices."""

import numpy as np

from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width
from flowtool.charts.selection.predicates import LabelPredicate
from flowtool.charts.style import blend_colors, get_group_color
from flowtool.charts.supervised.confusion import HEADER_HEIGHT, LABELS_WIDTH, MAX_CLASS_COUNT, ConfusionChart
from flowtool.charts.supervised.panels import draw_swatch
from flowtool.data import format_percent, truncate_text
from flowtool.evaluation.supervised.metrics import divide_or_nan
from flowtool.evaluation.supervised.summary import format_metric
from flowtool.language import format_number, tr
from flowtool.utils.formatting import quote_value

_CORRECT_COLOR, _ERROR_COLOR = "#009E73", "#D55E00"
_MAX_CELL_WIDTH, _MAX_CELL_HEIGHT = 110, 62


def draw_confusion_matrices(chart: ConfusionChart, figure: ChartFigure) -> None:
    sentences = [tr("A percentage is the share of the actual class.")]
    if len(chart.evaluation.class_column.labels) > MAX_CLASS_COUNT:
        sentences.append(tr("The {count} most frequent classes are shown.", count=MAX_CLASS_COUNT))
    if figure.interactive:
        sentences.append(tr("Click a cell to select its rows, and Ctrl-click to add another."))
    top = figure.draw_paragraph(" ".join(sentences), muted=True) + 6
    row_count, column_count = chart.compute_grid_shape(figure.width)
    class_count = len(chart.class_codes)
    width = min((figure.width - 12) / column_count, LABELS_WIDTH + 60 + _MAX_CELL_WIDTH * class_count)
    height = min((figure.height - top) / row_count, HEADER_HEIGHT + 10 + _MAX_CELL_HEIGHT * class_count)
    for index in range(len(chart.evaluation.models)):
        row, column = divmod(index, column_count)
        _draw_matrix(chart, figure, index, Box(12 + column * width, top + row * height, width - 22, height - 10))


def _format_weight(weight: float) -> str:
    return format_number(weight, ",.0f") if weight.is_integer() or weight >= 100 else format_number(weight, ".1f")


def _draw_matrix(chart: ConfusionChart, figure: ChartFigure, model_index: int, box: Box) -> None:
    evaluation, style, codes = chart.evaluation, figure.style, chart.class_codes
    scores, labels = evaluation.models[model_index], evaluation.class_column.labels
    accuracy = format_metric(evaluation, evaluation.metrics[1], scores.accuracy)
    draw_swatch(figure, box.left, box.top + 9, get_group_color(model_index))
    title = f"{elide_text(scores.name, box.width - 70, 1.1)}  {accuracy}"
    figure.draw_text(box.left + 15, box.top + 9, title, weight="bold", size=8.5)
    labels_width = min(LABELS_WIDTH, measure_max_text_width(truncate_text(labels[code]) for code in codes) + 28)
    cell_width = min((box.width - labels_width) / len(codes), _MAX_CELL_WIDTH)
    cell_height = (box.height - HEADER_HEIGHT) / len(codes)
    left, top, muted = box.left + labels_width, box.top + HEADER_HEIGHT, {"size": 8, "color": style.muted_text}
    figure.draw_text(left + cell_width * len(codes) / 2, top - 28, tr("Predicted"), ha="center", **muted)
    figure.draw_text(box.left + 5, top + cell_height * len(codes) / 2, tr("Actual"), ha="center", rotation=90, **muted)
    outcome_column = chart.table.schema[evaluation.outcome_names[model_index]]
    outcome_codes = chart.table.cells(outcome_column.name)
    present_codes, first_rows, row_counts = np.unique(outcome_codes, return_index=True, return_counts=True)
    outcomes = {
        (int(scores.targets[row]), int(scores.predictions[row].argmax())): (int(code), int(count))
        for code, row, count in zip(present_codes, first_rows, row_counts, strict=True)
        if code >= 0
    }
    selected_codes = outcome_codes[chart.highlight.to_mask(chart.table)] if chart.highlight else outcome_codes[:0]
    selected_counts = np.bincount(selected_codes + 1, minlength=len(outcome_column.labels) + 1)[1:]
    for row, actual in enumerate(codes):
        center = row + 0.5
        figure.draw_text(
            left - 6, top + center * cell_height, elide_text(labels[actual], labels_width - 22), ha="right"
        )
        figure.draw_text(left + center * cell_width, top - 11, elide_text(labels[actual], cell_width - 4), ha="center")
        weights = scores.confusion_matrix[actual].tolist()
        for column, predicted in enumerate(codes):
            cell = Box(left + column * cell_width, top + row * cell_height, cell_width - 2, cell_height - 2)
            if (actual, predicted) not in outcomes:
                figure.queue_box_fill(cell, blend_colors(style.grid, style.background, 0.5))
                if len(codes) <= 8:
                    figure.draw_text(cell.left + cell.width / 2, cell.top + cell.height / 2, "0", ha="center", **muted)
                continue
            code, row_count = outcomes[actual, predicted]
            fraction = divide_or_nan(weights[predicted], sum(weights))
            color = _CORRECT_COLOR if actual == predicted else _ERROR_COLOR
            figure.queue_box_fill(cell, blend_colors(color, style.background, 0.12 + 0.46 * np.nan_to_num(fraction)))
            selected_count = int(selected_counts[code])
            detail = (
                tr("{count} selected", count=format_number(selected_count)) if 0 < selected_count < row_count else ""
            )
            _draw_cell_text(figure, cell, _format_weight(weights[predicted]), detail or format_percent(fraction))
            if selected_count:
                xs, ys = (cell.left + 1, cell.left + cell.width - 1), (cell.top + 1, cell.top + cell.height - 1)
                outline = [xs[i] for i in (0, 1, 1, 0, 0)], [ys[i] for i in (0, 0, 1, 1, 0)]
                figure.draw_line(
                    *outline, color=style.text, lw=1 if detail else 1.8, ls=":" if detail else "-", zorder=3
                )
            tooltip = tr(
                "{actual} predicted as {predicted}: {count}, which is {percent} of that class",
                actual=quote_value(labels[actual]),
                predicted=quote_value(labels[predicted]),
                count=_format_weight(weights[predicted]),
                percent=format_percent(fraction),
            )
            predicate = LabelPredicate.from_codes(outcome_column, [code])
            figure.add_hit_region(cell, f"{tooltip}\n{detail}".strip(), predicate=predicate)


def _draw_cell_text(figure: ChartFigure, cell: Box, text: str, detail: str) -> None:
    x, y, has_detail = cell.left + cell.width / 2, cell.top + cell.height / 2, cell.height >= 31
    figure.draw_text(x, y - 7 * has_detail, text, ha="center", weight="bold", size=10 if cell.width > 64 else 8)
    if has_detail:
        figure.draw_text(x, y + 9, elide_text(detail, cell.width, 0.9), ha="center", size=8)
