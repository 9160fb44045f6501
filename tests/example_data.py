"""Generate the example data files. Run `python -m tests.example_data` to rewrite them."""

import io

import numpy as np
lazy import pandas as pd

from flowtool import Table, node
from flowtool.datasets import generate_bank_customers
from flowtool.examples import EXAMPLES_DIRECTORY
lazy from flowtool.io.arff.write import write_arff

CUSTOMERS_PATH = EXAMPLES_DIRECTORY / "data" / "customers.arff"
NEW_CUSTOMERS_PATH = EXAMPLES_DIRECTORY / "data" / "new-customers.csv"
TRANSACTIONS_PATH = EXAMPLES_DIRECTORY / "data" / "synthetic-transactions.csv"
SHOP_PATH = EXAMPLES_DIRECTORY / "data" / "synthetic-shop.db"
SUBSCRIBERS_PATH = EXAMPLES_DIRECTORY / "data" / "synthetic-subscribers.csv"
NEW_SUBSCRIBERS_PATH = EXAMPLES_DIRECTORY / "data" / "new-subscribers.csv"
BASKETS_PATH = EXAMPLES_DIRECTORY / "data" / "synthetic-baskets.csv"

# Customer count, mean purchase count, median amount, and the start and end day of the purchase period.
_CUSTOMER_PROFILES = {
    "regulars": (70, 16, 45, 0, 366),
    "big spenders": (30, 9, 420, 0, 366),
    "newcomers": (110, 2, 35, 290, 366),
    "lapsed": (90, 3, 40, 0, 130),
}

# The fraction of the baskets with each purpose, and the probability of each item in such a basket.
_SHOPPING_PURPOSES = (
    (0.16, {"pasta": 0.85, "tomato sauce": 0.75, "parmesan": 0.45, "red wine": 0.3}),
    (0.22, {"cereal": 0.7, "milk": 0.85, "bananas": 0.4}),
    (0.12, {"beer": 0.8, "chips": 0.7, "peanuts": 0.4}),
    (0.14, {"rice noodles": 0.8, "fish sauce": 0.55, "herbs": 0.7, "limes": 0.5}),
    (0.07, {"flour": 0.9, "sugar": 0.7, "eggs": 0.75, "butter": 0.6}),
    (0.05, {"diapers": 0.9, "baby wipes": 0.7}),
)
_STAPLES = {"bread": 0.4, "milk": 0.25, "eggs": 0.2, "rice": 0.2, "apples": 0.15, "coffee": 0.12, "soap": 0.06}


def generate_customers_arff():
    file = io.BytesIO()
    file.write(b"% SYNTHETIC DATA: 600 made-up bank customers. None of them is a real person.\n")
    file.write(b"% Made by flowtool.data.bank_customers(600, seed=1, missing=0.01).\n")
    write_arff(generate_bank_customers(600, seed=1, missing_fraction=0.01), file)
    return file.getvalue()


def generate_new_customers_csv():
    """Return a CSV file of other customers from the same distribution, without the class column."""
    frame = generate_bank_customers(40, seed=2).to_pandas().drop(columns="pep")
    return (
        frame.assign(id=frame["id"].str.replace("C", "N"))
        .to_csv(index=False, float_format="%g", lineterminator="\n")
        .encode()
    )


def generate_transactions_csv():
    """Return a year of purchases by 300 synthetic customers. RandomState is stable across NumPy versions."""
    rng = np.random.RandomState(1)
    profiles = [profile[1:] for profile in _CUSTOMER_PROFILES.values() for _ in range(profile[0])]
    purchases = sorted(
        (
            np.datetime64("2024-01-01") + np.timedelta64(rng.randint(start, end), "D"),
            f"C{customer_index + 1:03}",
            median_amount * rng.lognormal(0, 0.4),
        )
        for customer_index, (purchase_count, median_amount, start, end) in zip(
            rng.permutation(len(profiles)), profiles, strict=True
        )
        for _ in range(1 + rng.binomial(2 * purchase_count - 2, 0.5))
    )
    lines = [
        f"SYN{row:04},{customer_id},{day},{amount:.2f}\n" for row, (day, customer_id, amount) in enumerate(purchases, 1)
    ]
    return "".join(["invoice_no,customer_id,date,amount\n", *lines]).encode()


def generate_shop_sales():
    """Return 13 months of synthetic invoice lines, with refunds. Occasional customers come and go at a steady rate."""
    rng = np.random.RandomState(2)
    # The mean purchase count, the median amount, and the start and end day of the purchase period.
    profiles = [(12, 45, 0, 397)] * 70 + [(7, 420, 0, 397)] * 30
    profiles += [(2, 35, start, start + 40) for start in rng.randint(-40, 397, 260)]
    purchases = [
        (day, index, amount)
        for index, (count, amount, start, end) in zip(rng.permutation(len(profiles)), profiles, strict=True)
        for day in rng.randint(start, end, 1 + rng.binomial(2 * count - 2, 0.5))
        if 0 <= day < 397
    ]
    rows = []
    for number, (day, index, amount) in enumerate(sorted(purchases), 1):
        sold_at = pd.Timestamp("2024-01-01 09:00") + pd.Timedelta(days=day, minutes=rng.randint(600))
        for category in rng.permutation(["Coffee", "Tea", "Snacks", "Gifts"])[: rng.randint(1, 3)]:
            quantity, price = rng.randint(1, 4), round(amount / 3 * rng.lognormal(0, 0.3), 2)
            rows.append((f"SYN{number:04}", f"C{index + 1:03}", sold_at, str(category), quantity, price))
        if rng.rand() < 0.02:
            rows.append((f"RET{number:04}", *rows[-1][1:4], -1, price))
    return pd.DataFrame(rows, columns=["invoice_no", "customer_id", "sold_at", "category", "quantity", "unit_price"])


def generate_subscribers_csv(row_count=1200, seed=1, id_prefix="SYN", with_class=True):
    """Return synthetic telephone subscribers. New ones on monthly contracts who call support churn most."""
    rng = np.random.RandomState(seed)
    contract = rng.choice(["monthly", "one year", "two years"], row_count, p=[0.55, 0.25, 0.2])
    months = np.minimum(72, 1 + rng.exponential(np.where(contract == "monthly", 16, 34)).astype(int))
    internet = rng.choice(["fiber", "DSL", "none"], row_count, p=[0.45, 0.35, 0.2])
    fee = np.select([internet == "fiber", internet == "DSL"], [82, 55], 24) * rng.lognormal(0, 0.15, row_count)
    support_calls = rng.poisson(np.where(internet == "none", 0.7, 1.5))
    autopay = rng.rand(row_count) < np.where(contract == "monthly", 0.35, 0.6)
    log_odds = (
        -3.6 + 1.9 * (contract == "monthly") - 0.035 * months + 0.018 * fee + 0.55 * support_calls - 0.7 * autopay
    )
    columns = {
        "customer_id": [f"{id_prefix}{row:04}" for row in range(1, row_count + 1)],
        "age": rng.randint(18, 76, row_count),
        "region": rng.choice(["north", "center", "south"], row_count),
        "contract": contract,
        "months": months,
        "internet": internet,
        "monthly_fee": [f"{value:.2f}" for value in fee],
        "support_calls": support_calls,
        "autopay": np.where(autopay, "yes", "no"),
    }
    if with_class:
        columns["churn"] = np.where(rng.logistic(size=row_count) < log_odds, "yes", "no")
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *zip(*columns.values(), strict=True)]).encode()


def generate_baskets_csv():
    """Return synthetic shopping baskets, one on each line, that mix staples with the items of some purposes."""
    rng, lines = np.random.RandomState(1), []
    while len(lines) < 1500:
        groups = [_STAPLES, *(items for fraction, items in _SHOPPING_PURPOSES if rng.rand() < fraction)]
        if basket := sorted(
            {item for items in groups for item, probability in items.items() if rng.rand() < probability}
        ):
            lines.append(",".join(rng.permutation(basket)) + "\n")
    return "".join(lines).encode()


if __name__ == "__main__":
    CUSTOMERS_PATH.write_bytes(generate_customers_arff())
    NEW_CUSTOMERS_PATH.write_bytes(generate_new_customers_csv())
    TRANSACTIONS_PATH.write_bytes(generate_transactions_csv())
    SHOP_PATH.unlink(missing_ok=True)
    node("save-sql", connection=SHOP_PATH, table="sales")(Table.from_pandas(generate_shop_sales()))
    SUBSCRIBERS_PATH.write_bytes(generate_subscribers_csv())
    NEW_SUBSCRIBERS_PATH.write_bytes(generate_subscribers_csv(40, seed=2, id_prefix="NEW", with_class=False))
    BASKETS_PATH.write_bytes(generate_baskets_csv())
