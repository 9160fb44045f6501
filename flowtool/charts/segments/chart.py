"""A chart of the profile of a table's segments, and its plain-text form."""

import math
import textwrap
from dataclasses import dataclass, replace

from flowtool.charts.chart import Chart
from flowtool.data import Table, truncate_text
from flowtool.language import mark_translatable, tr
from flowtool.model import profile
from flowtool.utils.formatting import format_text_table
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.segments.drawing import draw_segment_profile
lazy from flowtool.model.profile import Profile, SegmentSummary

MARGIN = 14
CARD_SPACING = 10
CARD_WIDTH = 270
CARD_LINE_HEIGHT = 18
_BASE_CARD_HEIGHT = 214
HEATMAP_HEADER_HEIGHT = 76
HEATMAP_ROW_HEIGHT = 21
NOTE_LINE_HEIGHT = 17
_HEADLINE_CHARACTER_WIDTH = 7.2
_MAX_INLINE_NAME_LENGTH = 12

_MAX_FEATURES = 6
_MAX_SEGMENTS_PER_TABLE = 8


@dataclass(frozen=True, eq=False)
class SegmentProfileChart(Chart):
    title = mark_translatable("Segments")

    table: Table
    profile: profile.Profile
    selected: tuple[int, ...] = ()

    @classmethod
    def from_table(
        cls, table: Table, cluster_column: str | None = None, progress_callback: ProgressCallback = ignore_progress
    ) -> SegmentProfileChart:
        return cls(table, profile.Profile.of(table, cluster_column, progress_callback))

    def redact(self, show_ids: bool) -> SegmentProfileChart:
        class_measure, total_measure = self.profile.class_measure, self.profile.total_measure
        redacted = profile.Profile.of(
            self.table,
            self.profile.column.name,
            class_column=class_measure.statistics.column.name if class_measure else None,
            class_label=class_measure.label if class_measure else None,
            total_column=total_measure.statistics.column.name if total_measure else None,
            redact=True,
            show_ids=show_ids,
        )
        return replace(self, profile=redacted)

    @property
    def has_card_subtitles(self) -> bool:
        """Whether the cards have a second line, for a suggested name or for a size that a long name displaces."""
        segments = self.profile.displayed_segments
        return any(
            segment.suggested_name_if_unnamed or len(segment.name) > _MAX_INLINE_NAME_LENGTH for segment in segments
        )

    @property
    def card_height(self) -> int:
        extra_line_count = self.has_card_subtitles + len(self.profile.displayed_segments[0].measures)
        return _BASE_CARD_HEIGHT + CARD_LINE_HEIGHT * extra_line_count

    def wrap_headline(self, width: int) -> list[str]:
        return textwrap.wrap(self.profile.headline, max(20, int((width - 2 * MARGIN) / _HEADLINE_CHARACTER_WIDTH)))

    def get_cards_top(self, width: int) -> int:
        line_count = len(self.wrap_headline(width))
        return MARGIN + (NOTE_LINE_HEIGHT * line_count + CARD_SPACING if line_count else 0)

    def get_card_grid_shape(self, width: int) -> tuple[int, int]:
        """Return the number of columns and rows of cards at `width`."""
        column_count = max(
            1,
            min(
                len(self.profile.displayed_segments), (width - 2 * MARGIN + CARD_SPACING) // (CARD_WIDTH + CARD_SPACING)
            ),
        )
        return column_count, math.ceil(len(self.profile.displayed_segments) / column_count)

    def get_min_height(self, width: int) -> int:
        cards_height = self.get_card_grid_shape(width)[1] * (self.card_height + CARD_SPACING)
        note_line_count = sum(
            math.ceil(7.5 * len(note) / max(width - 2 * MARGIN, 150)) for note in self.profile.heatmap_notes
        )
        return (
            self.get_cards_top(width)
            + MARGIN
            + cards_height
            + HEATMAP_HEADER_HEIGHT
            + HEATMAP_ROW_HEIGHT * len(self.profile.heatmap_rows)
            + NOTE_LINE_HEIGHT * (note_line_count + 1)
        )

    def draw(self, figure: ChartFigure) -> None:
        draw_segment_profile(self, figure)

    def text(self) -> str:
        return format_profile(self.profile)


def format_profile(profile: Profile) -> str:
    lines = [profile.headline, ""] if profile.headline else []
    lines += [line for segment in profile.displayed_segments for line in (*_format_segment_card_lines(segment), "")]
    for start in range(0, len(profile.displayed_segments), _MAX_SEGMENTS_PER_TABLE) if profile.heatmap_rows else ():
        lines += [*_format_heatmap_as_text_table(profile, slice(start, start + _MAX_SEGMENTS_PER_TABLE)), ""]
    return "\n".join([*lines, profile.rules.accuracy_text, profile.importance_note, *profile.notes])


def _format_segment_card_lines(segment: SegmentSummary) -> list[str]:
    feature_rows = [
        [
            feature.title,
            feature.texts[0],
            feature.segment_vs_overall_text,
            "" if feature.is_clustered else tr("not clustered"),
        ]
        for feature in segment.card_features[:_MAX_FEATURES]
    ]
    lines = [
        *(
            [tr("Suggested name: {name}", name=segment.suggested_name_if_unnamed)]
            if segment.suggested_name_if_unnamed
            else ()
        ),
        segment.sentence,
        *(measure.summary for measure in segment.measures),
        *(format_text_table(feature_rows, header_row_count=0, left_aligned=(0, 2, 3))[1:] if feature_rows else ()),
    ]
    if representative := segment.representative:
        lines += [f"{representative._replace(id='').caption}: {representative.details}"]
    lines += [f"{rule.format_sentence(segment.name)} ({rule.score_text})" for rule in segment.rules]
    return [f"{truncate_text(segment.name, 80)}: {segment.size_text}", *(f"  {line}" for line in lines)]


def _format_heatmap_as_text_table(profile: Profile, segment_slice: slice) -> list[str]:
    header = [
        tr("Column"),
        *(profile.name_elider.elide(segment.name, 18) for segment in profile.displayed_segments[segment_slice]),
        tr("All"),
        tr("Influence"),
    ]
    rows = [
        [row.title, *row.texts[segment_slice], row.overall_text, row.importance_text] for row in profile.heatmap_rows
    ]
    return format_text_table([header, *rows])
