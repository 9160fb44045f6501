"""The step that keeps a table's columns missing in the rows that a join did not match."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from flowtool.data import Block, ColumnValues, OriginalColumn, Schema, take_or_missing


@dataclass(frozen=True)
class MaskStep:
    """Makes the columns `names` missing in the rows where the numeric column `condition` is 1."""

    condition: Annotated[str, Field(alias="condition")]
    names: Annotated[tuple[str, ...], Field(alias="names")]

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        return ()

    def transform_schema(self, input_schema: Schema) -> Schema:
        return Schema(input_schema)

    def transform_block(self, input_schema: Schema, block: Block) -> dict[str, ColumnValues]:
        rows = np.where(block.cells[input_schema[self.condition].name] == 1, -1, np.arange(len(block)))
        names = [input_schema[name].name for name in self.names]
        return {**block.cells, **{name: take_or_missing(block.cells[name], rows) for name in names}}

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        return input_schema.original_columns
