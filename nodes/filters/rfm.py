from flowtool.data import Column, ColumnType, Schema, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.prep import transaction_columns
from flowtool.prep.key_matching import KeyMatching
from flowtool.prep.transaction_columns import KEY_TYPES
from flowtool.utils.formatting import quote_value
from flowtool.utils.setting_names import format_setting
from nodes.filters._key_matching import make_key_matching_param, report_merged_spellings
lazy from flowtool.model.reference_dates import parse_as_of_date
lazy from flowtool.prep.aggregation import attach_aggregation
lazy from flowtool.prep.rfm import RfmOperation, find_latest_days, format_day, to_epoch_day

_AUTOMATIC = mark_translatable("Automatic")


class Rfm(Node):
    """Turn transactions into one row for each customer, with recency, frequency and monetary value."""

    info = Info(
        "rfm", "RFM", "Row Filters", "account-cash-outline", ("recency", "frequency", "monetary", "transactions")
    )

    customer: str | None = param(None, "Customer", names=Columns(KEY_TYPES, _AUTOMATIC))
    date: str | None = param(None, "Date", names=Columns((ColumnType.DATE,), _AUTOMATIC))
    amount: str | None = param(
        None, "Amount", "A negative amount is a refund.", names=Columns((ColumnType.NUMERIC,), _AUTOMATIC)
    )
    quantity: str | None = param(
        None,
        "Quantity",
        "It multiplies an amount that is a unit price.",
        names=Columns((ColumnType.NUMERIC,), _AUTOMATIC),
    )
    invoice: str | None = param(
        None, "Invoice", "Rows with the same invoice are one purchase.", names=Columns(KEY_TYPES, _AUTOMATIC)
    )
    as_of: str = param("", "As of", "A date such as 2024-12-31. Empty takes the latest date in the rows.")
    window_days: int | None = param(
        None, "Window in days", "Count only this many days up to that date. Empty counts all.", ge=1, le=100_000
    )
    key_matching: KeyMatching = make_key_matching_param()

    def run(self, ctx: Context, data: Table) -> Table:
        schema, as_of = data.schema, parse_as_of_date(self.as_of)
        guessed_amount, guessed_quantity = transaction_columns.guess_amount_columns(schema)
        chosen = {name: self._get_chosen_column(schema, name) for name in self.parameters if self._names_column(name)}
        customer = chosen["customer"] or self._require(transaction_columns.guess_customer_column(schema), "customer")
        date = chosen["date"] or self._require(transaction_columns.guess_date_column(schema), "date")
        if chosen["quantity"]:
            guessed_amount = transaction_columns.guess_price_column(schema)
        amount = chosen["amount"] or self._require(guessed_amount, "amount")
        quantity = chosen["quantity"] or (guessed_quantity if self.quantity is None and not self.amount else None)
        invoice = chosen["invoice"]
        if self.invoice is None:
            invoice = transaction_columns.guess_invoice_column(schema, [customer.name, amount.name])
        if self.quantity is None and not quantity and guessed_quantity and amount == guessed_amount:
            ctx.warn(
                tr(
                    "{amount} is summed as it is. If it is a unit price, set {setting} to {quantity}.",
                    amount=quote_value(amount.name),
                    setting=format_setting("quantity", "Quantity"),
                    quantity=quote_value(guessed_quantity.name),
                )
            )
        days = [to_epoch_day(as_of)] if as_of else find_latest_days(data, customer.name, date.name, ctx.tick)
        if not days:
            raise FlowtoolError(tr("No row has a date in {column}.", column=quote_value(date.name)))
        operation, result = RfmOperation(
            customer.name,
            date.name,
            amount.name,
            quantity.name if quantity else None,
            invoice.name if invoice else None,
            days[0],
            bool(as_of),
            self.window_days,
            self.key_matching,
        ).aggregate(data, ctx.tick)
        ctx.note(
            tr(
                "One row for each {customer}. Recency is the days from the last {date} to {as_of}. Frequency counts "
                "{purchases}. Monetary sums {amount}.",
                customer=quote_value(customer.name),
                date=quote_value(date.name),
                as_of=format_day(days[0]),
                purchases=quote_value(invoice.name) if invoice else tr("rows"),
                amount=" × ".join(quote_value(column.name) for column in (quantity, amount) if column),
            )
        )
        ctx.notes += result.notes
        report_merged_spellings(ctx, result.merged_row_counts)
        return attach_aggregation(result.table, data, operation)

    def _names_column(self, parameter_name: str) -> bool:
        return isinstance(self.parameters[parameter_name].names, Columns)

    def _get_chosen_column(self, schema: Schema, parameter_name: str) -> Column | None:
        name, declaration = getattr(self, parameter_name), self.parameters[parameter_name].names
        assert isinstance(declaration, Columns)
        return schema.pick([name], declaration.types)[0] if name else None

    def _require(self, column: Column | None, parameter_name: str) -> Column:
        if column is None:
            setting = format_setting(parameter_name, self.parameters[parameter_name].label)
            message = tr(
                "No column was recognized for {setting}. Choose it, or correct its type in the loader.", setting=setting
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus=parameter_name)])
        return column

    def get_caption(self) -> str:
        window = tr("Last {count:,} days", count=self.window_days) if self.window_days else ""
        return ", ".join(filter(None, [self.customer, window, self.as_of]))
