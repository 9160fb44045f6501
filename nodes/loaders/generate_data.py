from typing import Literal

from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
from flowtool.language import format_number, mark_translatable, tr
lazy from flowtool.datasets import GROUP_COLUMN, generate_bank_customers, generate_blobs, generate_rings

_DATASET_OPTIONS = {"customers": "Bank customers", "blobs": "Blobs", "rings": "Rings"}
_CAPTIONS = {
    "customers": mark_translatable("{count} customers"),
    "blobs": mark_translatable("{count} rows in blobs"),
    "rings": mark_translatable("{count} rows in rings"),
}


class GenerateData(Node):
    """Generate synthetic rows with known groups, to test a method on. The same seed gives the same rows."""

    info = Info("generate-data", "Generate Data", "Loaders", "creation", ("DataGenerator", "synthetic", "random"))

    kind: Literal["blobs", "rings", "customers"] = param("blobs", "Kind", options=_DATASET_OPTIONS)
    rows: int = param(600, "Rows", ge=1, le=10_000_000)
    dimensions: int = param(2, "Dimensions", ge=1, le=1000, only_if={"kind": "blobs"})
    groups: int = param(3, "Groups", ge=1, le=200, only_if={"kind": ("blobs", "rings")})
    spread: float = param(
        1.0, "Spread", "From about 2, the groups overlap.", ge=0, le=1000, only_if={"kind": ("blobs", "rings")}
    )
    noise: float = param(
        0.0,
        "Noise",
        "The fraction of rows that belong to no group: 0 to 1.",
        ge=0,
        le=1,
        only_if={"kind": ("blobs", "rings")},
    )
    missing: float = param(
        0.0,
        "Missing",
        "The fraction of missing incomes and regions: 0 to 1.",
        ge=0,
        le=1,
        only_if={"kind": "customers"},
    )
    with_group: bool = param(True, "Add the true group", "As a class column, which clusterers do not use.")
    seed: int = param(1, "Random seed", ge=0)

    def run(self, ctx: Context) -> Table:
        if self.kind == "customers":
            return generate_bank_customers(self.rows, self.seed, self.missing, self.with_group, ctx.tick)
        if self.kind == "rings":
            table = generate_rings(self.rows, self.groups, self.spread, self.seed, ctx.tick, self.noise)
        else:
            prep.validate_result_size(self.rows, self.dimensions, tr("Ask for fewer rows or columns."))
            table = generate_blobs(
                self.rows, self.dimensions, self.groups, self.spread, self.seed, ctx.tick, self.noise
            )
        columns = [column for column in table.schema if self.with_group or column.name != GROUP_COLUMN]
        return Table.from_columns(columns, [table.cells(column.name) for column in columns], name=table.name)

    def get_caption(self) -> str:
        return tr(_CAPTIONS[self.kind], count=format_number(self.rows))
