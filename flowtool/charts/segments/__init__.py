"""The chart of a segment profile."""

lazy from flowtool.charts.segments.chart import SegmentProfileChart, format_profile
lazy from flowtool.charts.segments.colors import get_heatmap_color, get_segment_color

__all__ = ["SegmentProfileChart", "format_profile", "get_heatmap_color", "get_segment_color"]
