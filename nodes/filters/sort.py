lazy import numpy as np

from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.language import tr
from flowtool.utils.formatting import quote_value
lazy from flowtool.data import ColumnType, Table, arrow, sort_row_indices, take_values


class SortRows(Node):
    """Sort the rows. Equal rows keep their order, and missing values come last."""

    info = Info("sort", "Sort", "Row Filters", "sort", ("Sorter", "order"))

    by: str | None = param(None, "Sort by", names=Columns(automatic="The first column"))
    descending: bool = param(False, "Largest first")
    then_by: str | None = param(None, "Then by", names=Columns(automatic="Nothing"))
    then_descending: bool = param(False, "Largest first")
    alphabetical: bool = param(
        False, "Categories from A to Z", "Otherwise categories sort in their column's own order."
    )

    def run(self, ctx: Context, data: Table) -> Table:
        if not data.schema:
            return data
        keys = [(data.schema[0 if self.by is None else self.by], self.descending)]
        if self.then_by is not None:
            keys.append((data.schema[self.then_by], self.then_descending))
        order = None
        for column, descending in reversed(keys):
            ctx.tick()
            values = data.cells(column.name)
            if self.alphabetical and column.type == ColumnType.NOMINAL:
                ranks = arrow.rank_alphabetically(arrow.from_strings(column.labels))
                values = np.append(ranks, -1).astype(np.int32)[values]
            if order is None:
                order = sort_row_indices(column, values, descending)
            else:
                order = order[sort_row_indices(column, take_values(values, order), descending)]
        assert order is not None
        key_texts = [
            tr("{name} (largest first)", name=quote_value(key.name)) if is_descending else quote_value(key.name)
            for key, is_descending in keys
        ]
        ctx.note(
            tr("Sorted by {first}, then by {second}.", first=key_texts[0], second=key_texts[-1])
            if key_texts[1:]
            else tr("Sorted by {first}.", first=key_texts[0])
        )
        return data if (order[1:] > order[:-1]).all() else data.take(order, ctx.tick)

    def selects_population(self) -> bool:
        return True

    def get_caption(self) -> str:
        return ", ".join(filter(None, [self.by, self.then_by]))
