"""The parameter and the note that Join, Group By and Remove Duplicates share."""

from collections.abc import Mapping
from typing import Any

from flowtool.engine import Context, param
from flowtool.language import tr
from flowtool.utils.formatting import format_count, quote_value
from flowtool.utils.setting_names import format_setting


def make_key_matching_param() -> Any:
    return param(
        "auto",
        "Compare text",
        "Automatic ignores extra spaces, and ignores case except in case-sensitive codes.",
        options={"auto": "Automatic", "ignore-case": "Ignore case", "exact": "Exactly"},
        advanced=True,
    )


def report_merged_spellings(ctx: Context, merged_row_counts: Mapping[str, int]) -> None:
    for name, row_count in merged_row_counts.items():
        ctx.note(
            tr(
                "Differences of case or spacing in {column} were ignored in {rows}. {setting} changes that.",
                column=quote_value(name),
                rows=format_count(row_count, "row"),
                setting=format_setting("key_matching", "Compare text"),
            )
        )
