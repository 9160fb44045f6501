from dataclasses import dataclass

import numpy as np

from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
from flowtool.model import register_step


@register_step("clip")
@dataclass(frozen=True)
class ClipStep:
    column: str
    maximum: float

    @property
    def scaled_output_columns(self):
        return ()

    def transform_schema(self, input_schema):
        return input_schema

    def transform_block(self, input_schema, block):
        return {**block.cells, self.column: np.minimum(block.cells[self.column], self.maximum)}

    def get_pre_transform_columns(self, input_schema):
        return input_schema.original_columns


class ClipValues(Node):
    """Limit a column to its median."""

    info = Info("clip-values", "Clip Values", "Filters")

    column: str = param("", "Column")

    def run(self, ctx: Context, data: Table) -> Table:
        return data.apply(ClipStep(self.column, float(np.nanmedian(data.cells(self.column)))))
