"""Widgets of the segment profile view."""
