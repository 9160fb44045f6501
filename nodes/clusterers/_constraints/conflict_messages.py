"""Error messages that identify infeasible constraints and suggest a fix."""

import numpy as np

from flowtool import cluster
from flowtool.data import Table
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, mark_translatable, tr, tr_plural
from flowtool.utils.formatting import format_count, format_name_list
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.row_labels import format_row_ids_or_numbers
from nodes.clusterers._constraints.pair_reader import PairConstraints

_MAX_LISTED_ROWS = 12


def validate_size_limits(row_count: int, k: int, min_size: int, max_size: int) -> None:
    format_args = {"rows": format_count(row_count, "row"), "clusters": format_count(k, "cluster")}
    if k > row_count:
        raise FlowtoolError(
            tr("{rows} cannot fill {clusters}. Lower K.", **format_args),
            fixes=[Fix(tr("Lower K to {k}", k=row_count), {"k": row_count})],
        )
    if k * min_size > row_count:
        raise FlowtoolError(
            tr(
                "{clusters} of at least {minimum} rows need {required}, but the table has {rows}. Lower K, or lower "
                "{setting} to {limit}.",
                setting=format_setting("min_size", mark_translatable("Minimum size")),
                minimum=format_number(min_size),
                required=format_number(k * min_size),
                limit=format_number(row_count // k),
                **format_args,
            ),
            fixes=[Fix(tr("Allow {rows}", rows=format_count(row_count // k, "row")), {"min_size": row_count // k})],
        )
    if k * max_size < row_count:
        required_max_size = -(-row_count // k)
        raise FlowtoolError(
            tr(
                "{clusters} of at most {maximum} rows hold {capacity}, but the table has {rows}. Raise K, or raise "
                "{setting} to {limit}.",
                setting=format_setting("max_size", mark_translatable("Maximum size")),
                maximum=format_number(max_size),
                capacity=format_number(k * max_size),
                limit=format_number(required_max_size),
                **format_args,
            ),
            fixes=[
                Fix(tr("Allow {rows}", rows=format_count(required_max_size, "row")), {"max_size": required_max_size})
            ],
        )


def describe_conflict(
    conflict: cluster.InfeasibleConstraintsError,
    data: Table,
    pairs: PairConstraints,
    k: int,
    size_limits: cluster.SizeLimits,
) -> str:
    def format_rows(rows: list[int]) -> str:
        listed_rows = rows[:_MAX_LISTED_ROWS]
        texts = (
            format_row_ids_or_numbers(data, listed_rows, pairs.id_column)
            if pairs.id_column
            else [str(row + 1) for row in listed_rows]
        )
        return format_name_list(texts + [""] * (len(rows) - len(listed_rows)), _MAX_LISTED_ROWS)

    rows, cluster_count_text = conflict.rows, format_count(k, "cluster")
    match conflict.cause:
        case "joined" if len(rows) == 1:
            return tr("A pair says that row {row} cannot be with itself. Remove that pair.", row=format_rows(rows))
        case "joined":
            return tr(
                "Rows {first} and {last} cannot be together, but must-links join them through {chain}. "
                "Remove one of these pairs.",
                first=format_rows(rows[:1]),
                last=format_rows(rows[-1:]),
                chain=format_rows(rows),
            )
        case "large-group":
            return tr(
                "Must-links join {count}, but a cluster may have only {maximum}: {rows}. Raise {setting}, or remove a "
                "pair.",
                setting=format_setting("max_size", mark_translatable("Maximum size")),
                count=format_count(len(rows), "row"),
                maximum=format_number(size_limits.max_size),
                rows=format_rows(rows),
            )
        case "few-groups":
            return tr(
                "Must-links join all rows into {groups}, too few for {clusters}. Lower K, or remove a pair.",
                groups=tr_plural("{count:,} group", "{count:,} groups", len(rows)),
                clusters=cluster_count_text,
            )
        case "apart" if conflict.is_proven:
            return tr(
                "The cannot-links among rows {rows}, with the rows that must join them, need more than {clusters}. "
                "Raise K, or remove one of these pairs.",
                rows=format_rows(sorted(rows)),
                clusters=cluster_count_text,
            )
        case "apart":
            return tr(
                "A long search found no way to keep the cannot-links among rows {rows} with {clusters}. "
                "There may be none. Raise K, or remove some of these pairs.",
                rows=format_rows(sorted(rows)),
                clusters=cluster_count_text,
            )
    constrained_rows = np.union1d(pairs.must_link, pairs.cannot_link).tolist()
    format_args = {
        "rows": format_rows(constrained_rows),
        "clusters": cluster_count_text,
        "minimum": format_number(size_limits.min_size),
        "maximum": format_number(size_limits.max_size),
    }
    if conflict.is_proven:
        return tr(
            "The pairs among rows {rows} cannot hold in {clusters} of {minimum} to {maximum} rows. Widen the limits "
            "on size, or remove a pair.",
            **format_args,
        )
    return tr(
        "A long search found no way to keep the pairs among rows {rows} in {clusters} of {minimum} to {maximum} rows. "
        "There may be none. Widen the limits on size, or remove some pairs.",
        **format_args,
    )
