"""A formula that has been type-checked against a schema and can be evaluated on its rows."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from flowtool import store
from flowtool.data import Block, Column, Schema, Table, make_missing_values, normalize_nfc
from flowtool.expression import aggregates
from flowtool.expression.dates import find_shared_time_zone
from flowtool.expression.evaluator import Evaluator, resolve_function_name
from flowtool.expression.parser import SyntaxNode, parse_formula
from flowtool.expression.values import (
    Array,
    Value,
    ValueType,
    coerce_value,
    make_number,
    make_number_with_inf_as_missing,
)
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress

# Large enough to amortize the tree traversal, and small enough for parallelism and prompt cancellation.
_MAX_CHUNK_ROWS = 250_000
_MAX_CHUNK_VALUES = 30_000_000  # all arguments of a call are in memory at once


def _make_empty_block(schema: Schema) -> Block:
    return Block({column.name: make_missing_values(column.type, 0) for column in schema}, np.empty(0, np.int64))


class CompiledFormula:
    """A parsed and type-checked formula.

    With `fitted_aggregates`, it replays an earlier fit, and so accepts labels that the schema does not have.
    """

    def __init__(
        self,
        text: str,
        schema: Schema,
        fitted_aggregates: Mapping[str, float | None] | None = None,
        as_condition: bool = False,
    ) -> None:
        self.text = text
        self._root = parse_formula(text)
        self.aggregates = dict(fitted_aggregates or {})
        """The value of each whole-column aggregate, keyed by its source text. None means missing."""
        self._aggregate_calls: dict[str, SyntaxNode] = {}
        checker = Evaluator(text, schema, self._register_and_get_aggregate, strict=fitted_aggregates is None)
        with np.errstate(all="ignore"), checker.attach_position_to_errors(self._root):
            value = checker.evaluate(self._root, _make_empty_block(schema))
            self.result_type = (coerce_value(value, ValueType.CONDITION) if as_condition else value).type
        self.result_time_zone = find_shared_time_zone([value])
        self.columns: list[Column] = list(checker.used_columns.values())
        self._evaluator = Evaluator(text, schema, self._register_and_get_aggregate, strict=False)

    def _register_and_get_aggregate(self, node: SyntaxNode) -> float:
        key = normalize_nfc(self.text[node.start : node.end])
        self._aggregate_calls.setdefault(key, node)  # nested calls are registered, and fitted, first
        aggregate = self.aggregates.get(key, 0.5)  # before `fit`, a placeholder that every function accepts
        return math.nan if aggregate is None else aggregate

    def fit(self, table: Table, progress_callback: ProgressCallback = ignore_progress) -> None:
        for key, node in self._aggregate_calls.items():
            aggregate = self._compute_aggregate(node, table, progress_callback)
            self.aggregates[key] = aggregate if math.isfinite(aggregate) else None

    def find_reference_dates(self) -> dict[str, str]:
        """Return the function name of each aggregate that is today() or the maximum of dates, by its key."""
        names = {key: resolve_function_name(node) for key, node in self._aggregate_calls.items()}
        empty_block = _make_empty_block(Schema(self.columns))
        with np.errstate(all="ignore"):
            return {
                key: name
                for key, name in names.items()
                if name in ("today", "max")
                and self._evaluator.evaluate_aggregate_input(self._aggregate_calls[key], empty_block).type
                == ValueType.DATE
            }

    def find_largest_inputs(
        self, key: str, table: Table, count: int, progress_callback: ProgressCallback
    ) -> list[float]:
        """Return the `count` largest values in `table` of the argument of the aggregate `key`, in descending order."""
        evaluate_input = partial(self._evaluator.evaluate_aggregate_input, self._aggregate_calls[key])

        def find_in_block(block: Block) -> Array:
            def find_in_chunk(value: Value, row_slice: slice) -> Array:
                values = value.array if block.weights is None else value.array[block.weights[row_slice] > 0]
                return aggregates.select_largest_values(values, count)

            return np.concatenate(self._map_chunks(evaluate_input, block, find_in_chunk, ignore_progress))

        return sorted(np.concatenate(table.map(find_in_block, progress_callback)).tolist(), reverse=True)[:count]

    def _compute_aggregate(self, node: SyntaxNode, table: Table, progress_callback: ProgressCallback) -> float:
        name = resolve_function_name(node)
        evaluate_input = partial(self._evaluator.evaluate_aggregate_input, node)
        inner_callback = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)

        def collect_values(block: Block) -> Block:
            def reduce_values(value: Value, row_slice: slice) -> Array:
                return (
                    aggregates.reduce_chunk_if_min_or_max(name, value.array) if block.weights is None else value.array
                )

            return aggregates.select_finite_weighted_values(
                np.concatenate(self._map_chunks(evaluate_input, block, reduce_values, inner_callback)), block.weights
            )

        blocks = store.derived(collect_values, table.blocks, progress_callback=progress_callback)
        with np.errstate(all="ignore"):
            extra_args = (
                self._evaluator.evaluate(child, _make_empty_block(table.schema)) for child in node.children[1:]
            )
            return aggregates.compute_aggregate(
                name,
                blocks,
                float(coerce_value(next(extra_args, make_number(0.5)), ValueType.NUMBER).array),
                progress_callback,
            )

    def evaluate_as_text_chunks(
        self, block: Block, progress_callback: ProgressCallback = ignore_progress
    ) -> list[Value]:
        """Evaluate a text formula, and return one value per chunk of rows."""
        return self._map_chunks(
            partial(self._evaluator.evaluate, self._root), block, lambda value, row_slice: value, progress_callback
        )

    def evaluate_array(
        self, block: Block, value_type: ValueType, progress_callback: ProgressCallback = ignore_progress
    ) -> Array:
        """Return an array of `value_type`: finite floats or NaN, datetime64 values, or FALSE, UNKNOWN and TRUE."""
        result = np.empty(
            len(block),
            {ValueType.NUMBER: "float64", ValueType.DATE: "datetime64[ms]", ValueType.CONDITION: "int8"}[value_type],
        )

        def store_chunk(value: Value, row_slice: slice) -> None:
            value = coerce_value(value, value_type)
            result[row_slice] = (
                value.to_timestamps()
                if value_type == ValueType.DATE
                else (make_number_with_inf_as_missing(value.array) if value_type == ValueType.NUMBER else value).array
            )

        self._map_chunks(partial(self._evaluator.evaluate, self._root), block, store_chunk, progress_callback)
        return result

    def _map_chunks[Output](
        self,
        compute: Callable[[Block], Value],
        block: Block,
        finish: Callable[[Value, slice], Output],
        progress_callback: ProgressCallback,
    ) -> list[Output]:
        used_block = block.with_cells({column.name: block.cells[column.name] for column in self.columns})

        def process_chunk(row_slice: slice) -> Output:
            chunk = used_block.take(row_slice)
            with np.errstate(all="ignore"), self._evaluator.attach_position_to_errors(self._root):
                value = compute(chunk)
                return finish(value._replace(array=np.broadcast_to(value.array, len(chunk))), row_slice)

        chunk_size = min(_MAX_CHUNK_ROWS, _MAX_CHUNK_VALUES // max(1, self._root.column_reference_count))
        return parallel.map_parallel(
            process_chunk, parallel.split_range(len(block), chunk_size) or [slice(0)], progress_callback
        )


def check_formula(text: str, schema: Schema | None, as_condition: bool = False) -> ValueType | None:
    """Validate the formula `text` and return its result type. If `schema` is None, check only its syntax."""
    if schema is None:
        parse_formula(text)
        return None
    return CompiledFormula(text, schema, as_condition=as_condition).result_type
