from flowtool import prep
from flowtool.data import Column, Schema, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr, tr_plural
from flowtool.prep.join import JoinType
from flowtool.prep.key_matching import KeyMatching
from flowtool.utils.formatting import format_count, format_name_list, quote_value
from nodes.filters._key_matching import make_key_matching_param, report_merged_spellings
lazy from flowtool.prep.default_join_keys import choose_default_keys

_JOIN_TYPE_OPTIONS = {
    "left": "All left rows",
    "inner": "Matches only",
    "right": "All right rows",
    "outer": "All rows of both",
}


class JoinTables(Node):
    """Add the columns of the right table to the left table's rows that have the same key."""

    info = Info("join", "Join", "Row Filters", "set-center", ("merge", "lookup", "VLOOKUP"))

    how: JoinType = param("left", "Keep", options=_JOIN_TYPE_OPTIONS)
    left_on: tuple[str, ...] | None = param(
        None, "Keys of the left table", names=Columns(automatic="Match by name", roles=(), port="left")
    )
    right_on: tuple[str, ...] | None = param(
        None, "Keys of the right table", names=Columns(automatic="Match by name", roles=(), port="right")
    )
    key_matching: KeyMatching = make_key_matching_param()
    keep_right_keys: bool = param(False, "Keep the keys of the right table", advanced=True)

    def run(self, ctx: Context, left: Table, right: Table) -> Table:
        has_keys = self.left_on is not None or self.right_on is not None
        key_pairs = self._match_key_columns(left.schema, right.schema) if has_keys else choose_default_keys(left, right)
        result = prep.join_tables(left, right, key_pairs, self.how, ctx.tick, self.key_matching, self.keep_right_keys)
        ctx.note(
            tr(
                "Joined on {keys}: {rows}.",
                keys=format_name_list([" = ".join(dict.fromkeys(key.name for key in pair)) for pair in key_pairs]),
                rows=format_count(len(result.table), "row"),
            )
        )
        for side, unmatched_count, row_count_text in (
            (
                "left",
                result.left_unmatched_count,
                tr_plural("{count:,} left row", "{count:,} left rows", result.left_unmatched_count),
            ),
            (
                "right",
                result.right_unmatched_count,
                tr_plural("{count:,} right row", "{count:,} right rows", result.right_unmatched_count),
            ),
        ):
            if unmatched_count and self.how in (side, "outer"):
                ctx.note(tr("Without a match, and kept: {rows}.", rows=row_count_text))
            elif unmatched_count:
                ctx.note(tr("Without a match, and removed: {rows}.", rows=row_count_text))
        for left_key, right_key in key_pairs:
            if left_key.type != right_key.type:
                left_text, right_text = (f"{quote_value(key.name)} ({tr(key.type)})" for key in (left_key, right_key))
                ctx.note(tr("{first} and {second} were compared as text.", first=left_text, second=right_text))
        report_merged_spellings(ctx, result.merged_row_counts)
        if result.left_unmatched_count == len(left):
            ctx.warn(tr("No row has a match. Check that the keys are spelled the same in both tables."))
        if result.many_to_many:
            ctx.warn(tr("Some keys repeat in both tables, so each of those left rows is paired with each right one."))
        return result.table

    def _match_key_columns(self, left: Schema, right: Schema) -> list[tuple[Column, Column]]:
        left_keys = _resolve_key_columns(
            left, self.right_on if self.left_on is None else self.left_on, tr("left table")
        )
        right_keys = _resolve_key_columns(
            right, self.left_on if self.right_on is None else self.right_on, tr("right table")
        )
        if len(left_keys) != len(right_keys):
            raise FlowtoolError(
                tr(
                    "The left table has {keys}, the right {count}. Choose as many of each.",
                    keys=tr_plural("{count:,} key", "{count:,} keys", len(left_keys)),
                    count=len(right_keys),
                )
            )
        # The UI lists keys in each table's column order, so keys are paired by name first and then by position.
        unmatched_right_keys = (column for column in right_keys if not left_keys.has_column(column.name))
        return [
            (column, right_keys[column.name] if right_keys.has_column(column.name) else next(unmatched_right_keys))
            for column in left_keys
        ]

    def get_caption(self) -> str:
        return ", ".join(self.left_on or self.right_on or [tr(_JOIN_TYPE_OPTIONS[self.how])])


def _resolve_key_columns(schema: Schema, names: tuple[str, ...] | None, side: str) -> Schema:
    if not names:
        raise FlowtoolError(tr("Choose the key of the {side}.", side=side))
    for name in names:
        if not schema.has_column(name):
            raise FlowtoolError(
                tr("The {side} has no column {name}. Choose its key.", side=side, name=quote_value(name))
            )
    return Schema(dict.fromkeys(schema[name] for name in names))
