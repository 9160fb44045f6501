"""A generated sales export for the benchmarks: one row per invoice line, in order of time."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ROW_COUNT = 1_500_000
PRODUCT_COUNT = 3_500
_PRODUCT_KINDS = ["Cà phê", "Trà xanh", "Bánh quy", "Sữa tươi", "Nước mắm", "Gạo thơm", "Dầu gội"]
_COUNTRIES = ["Vietnam", "Thailand", "Singapore", "Malaysia", "Japan", "South Korea", "Australia", "United Kingdom"]
_PERIOD_SECONDS = 2 * 365 * 86_400


def _format_ids(prefix, numbers, width):
    return pc.binary_join_element_wise(prefix, pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0"), "")


def _assign_parents(rng, child_count, parent_count):
    """Return a parent index for each child. Each parent has at least one child, and the counts are skewed."""
    weights = rng.gamma(0.8, size=parent_count)
    return np.repeat(np.arange(parent_count), 1 + rng.multinomial(child_count - parent_count, weights / weights.sum()))


def generate_transaction_batches(row_count=ROW_COUNT, seed=0, batch_row_count=1_000_000):
    """Yield Arrow tables. 1.5M rows have 475,000 invoices and 120,000 customers, and other sizes are in proportion."""
    rng = np.random.default_rng(seed)
    invoice_count, customer_count = max(1, row_count * 19 // 60), max(1, row_count * 2 // 25)
    invoice_by_row = _assign_parents(rng, row_count, invoice_count)
    customer_by_invoice = rng.permutation(_assign_parents(rng, invoice_count, customer_count))
    time_by_invoice = np.datetime64("2024-01-01", "s") + np.sort(rng.integers(_PERIOD_SECONDS, size=invoice_count))
    is_refund = rng.random(invoice_count) < 0.02
    country_by_customer = np.minimum(rng.geometric(0.6, customer_count) - 1, len(_COUNTRIES) - 1)
    product_names = pa.array(
        [f"{_PRODUCT_KINDS[index % len(_PRODUCT_KINDS)]} loại {index}, hộp lớn" for index in range(PRODUCT_COUNT)]
    )
    prices = np.round(rng.lognormal(1.5, 0.9, PRODUCT_COUNT), 2)
    for start in range(0, row_count, batch_row_count):
        invoices = invoice_by_row[start : start + batch_row_count]
        customers = customer_by_invoice[invoices]
        products = (PRODUCT_COUNT * rng.random(len(invoices)) ** 2).astype(np.int64)
        yield pa.table(
            {
                "invoice": _format_ids("HD", invoices, 8),
                "customer": _format_ids("KH", customers, 7),
                "date": time_by_invoice[invoices],
                "product": product_names.take(products),
                "quantity": rng.geometric(0.35, len(invoices)) * np.where(is_refund[invoices], -1, 1),
                "price": prices[products],
                "country": pa.array(_COUNTRIES).take(country_by_customer[customers]),
            }
        )


def generate_transactions(row_count=ROW_COUNT, seed=0):
    """Return the transactions as one Arrow table."""
    return pa.concat_tables(generate_transaction_batches(row_count, seed)).combine_chunks()


def write_transactions_csv(path, row_count=ROW_COUNT, seed=0):
    """Write the transactions to `path` in batches. Only the product name, which contains a comma, is quoted."""
    with Path(path).open("wb") as file:
        for index, batch in enumerate(generate_transaction_batches(row_count, seed)):
            if not index:
                file.write(",".join(batch.column_names).encode() + b"\n")
            cells = [column.cast(pa.string()) for column in batch.columns]
            product_index = batch.column_names.index("product")
            cells[product_index] = pc.binary_join_element_wise('"', cells[product_index], '"', "")
            lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, ","), "\n", "").combine_chunks()
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
