"""The predicate for the rows to which an association rule applies."""

from typing import Annotated, Literal

from pydantic import Field

from flowtool import prep
from flowtool.data import Table
from flowtool.engine import StructuredParameter
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_name_list
from flowtool.utils.parallel import get_cancellation_callback
from flowtool.utils.typing import Mask


class ItemsetPredicate(StructuredParameter):
    """A predicate for the rows whose transaction contains all `items`. The other fields are a `BasketLayout`."""

    items: Annotated[tuple[str, ...], Field(alias="items")]
    layout: Annotated[Literal["columns", "flags", "purchases", "baskets"], Field(alias="layout")]
    columns: Annotated[tuple[str, ...], Field(alias="columns")]
    transaction_column: Annotated[str | None, Field(alias="transaction_column")] = None
    separator: Annotated[str, Field(alias="separator", max_length=1)] = ""

    def match_rows(self, table: Table, context: object) -> Mask:
        layout = prep.BasketLayout(self.layout, self.columns, self.transaction_column, self.separator)
        transactions = prep.extract_transactions(table, layout, False, get_cancellation_callback())
        if unknown_items := [item for item in self.items if item not in transactions.item_names]:
            raise FlowtoolError(tr("The data no longer has the item {items}.", items=format_name_list(unknown_items)))
        return transactions.match_rows([transactions.item_names.index(item) for item in self.items])
