"""Guess the columns of a table of transactions from their names and types, in English and in Vietnamese."""

import re
from collections.abc import Collection, Sequence

from flowtool.data import Column, ColumnType, Role, Schema
lazy from flowtool.data.roles.names import normalize_to_ascii_words

# not translated: every literal in this module is a pattern

KEY_TYPES = ColumnType.NOMINAL, ColumnType.STRING, ColumnType.NUMERIC

_ID = "(?:id|no|nr|num|number|code|key|ref)"
_CUSTOMER = "(?:customer|cust|client|member|user|buyer|shopper|account|card|household|donor|guest|patient)"
_VIETNAMESE_CUSTOMER = "(?:kh|khach hang|khach|thanh vien|nguoi mua)"
_INVOICE = "(?:invoice|inv|order|receipt|bill|basket|ticket|booking|document|doc)"
_VIETNAMESE_INVOICE = "(?:hd|hoa don|dh|don hang|don|chung tu|ct|phieu)"
_CURRENCY = "(?: (?:usd|eur|gbp|vnd|d|dong))?"


def _compile_patterns(*patterns: str) -> list[re.Pattern[str]]:
    """Compile patterns for whole names, from the best match to the worst. A space is optional."""
    return [re.compile(pattern.replace(" ", " ?")) for pattern in patterns]


_CUSTOMER_NAMES = _compile_patterns(
    f"{_CUSTOMER} unique id",
    f"(?:customer|cust|client) {_ID}|(?:ma|ma so|id) {_VIETNAMESE_CUSTOMER}|id customer",
    f"{_CUSTOMER} {_ID}|.*(?:customer|client|member) {_ID}",
    f"{_CUSTOMER}|{_VIETNAMESE_CUSTOMER}",
    f"(?:{_CUSTOMER} )?(?:e mail|phone(?: number)?)|(?:sdt|(?:so )?dien thoai)(?: {_VIETNAMESE_CUSTOMER})?",
    f"{_CUSTOMER} name|ten {_VIETNAMESE_CUSTOMER}",
)
_INVOICE_NAMES = _compile_patterns(
    f"(?:sales )?{_INVOICE}(?: {_ID})?|(?:ma|so|ma so|id) {_VIETNAMESE_INVOICE}|hoa don|don hang",
    f"(?:transaction|trans|txn|sale|purchase)(?: {_ID})?|(?:ma|so) (?:gd|giao dich)",
)
_DATE_NAMES = _compile_patterns(
    f"(?:{_INVOICE}|transaction|trans|txn|purchase|sales?)(?: purchase)? (?:date|time|datetime|timestamp|dt)"
    f"|(?:ordered|purchased|sold) (?:at|on)|(?:ngay|thoi gian) (?:{_VIETNAMESE_INVOICE}|mua|ban|dat|gd|giao dich).*",
    "date|date time|timestamp|time|day|created at|ngay|thoi gian|ngay gio|ngay (?:tao|lap).*",
    "(?!.*(?:birth|dob|sinh|ship|deliver|due|giao|join|regist|sign|dang ky|updat|expir|het han)).*",
)
_LINE_AMOUNT_NAMES = _compile_patterns(
    f"(?:(?:line|item|net|extended) (?:total|amount|revenue|sales|value|price)|thanh tien|doanh thu thuan){_CURRENCY}",
    "(?:(?:sales?|purchase|transaction|trans|txn) (?:amount|amt|value)|amount(?: spent| paid)?|amt|revenue|sales|spend"
    f"|total (?:price|sales|spent)|so tien|doanh thu|doanh so|tien hang){_CURRENCY}",
)
_TOTAL_NAMES = _compile_patterns(
    f"(?:(?:{_INVOICE}|grand|sub)? total(?: amount| value| cost)?|(?:{_INVOICE}|payment) (?:amount|value)|value|payment"
    f"|paid|monetary|tong(?: tien.*| cong| gia tri| thanh toan)?|gia tri.*|thanh toan|tien){_CURRENCY}",
    "(?!.*(?:tax|vat|discount|ship|refund|fee|thue|giam|chiet khau|phi)).*(?:amount|revenue|thanh tien).*",
)
_PRICE_NAMES = _compile_patterns(
    f"(?:unit price|price (?:per unit|each)|don gia(?: ban)?|gia ban){_CURRENCY}",
    f"(?:(?:sales?|selling|item|line item|product) )?price{_CURRENCY}|gia{_CURRENCY}",
)
_QUANTITY_NAMES = _compile_patterns(
    "(?:(?:order|item|line item) )?(?:quantity|qty|units)(?: ordered| sold)?|(?:so luong|sl)(?: ban| mua)?"
)
_CATEGORY_NAMES = _compile_patterns(
    ".*(?:category|department|product (?:line|type|group)|danh muc|(?:nhom|nganh|loai) (?:hang|san pham|sp)).*",
    "(?:product|item)(?: name)?|description|(?:ten )?(?:san pham|sp|mat hang)|ten hang.*",
)
_PERIOD_NAME = re.compile(r"(?:.* )?(?:year|quarter|month|week|period)|nam|quy|thang|tuan|ky")


def _find_column(
    schema: Schema, patterns: Sequence[re.Pattern[str]], types: Collection[ColumnType], excluded: Collection[str] = ()
) -> Column | None:
    candidates = [column for column in schema if column.type in types and column.name not in excluded]
    matches = (c for pattern in patterns for c in candidates if pattern.fullmatch(normalize_to_ascii_words(c.name)))
    return next(matches, None)


def guess_customer_column(schema: Schema) -> Column | None:
    """Return the column with a customer's name, or else the only id that is not an invoice number."""
    ids = [c for c in schema if c.role == Role.ID and not guess_invoice_column(Schema([c]))]
    return _find_column(schema, _CUSTOMER_NAMES, KEY_TYPES) or (ids[0] if len(ids) == 1 else None)


def guess_invoice_column(schema: Schema, excluded: Collection[str] = ()) -> Column | None:
    return _find_column(schema, _INVOICE_NAMES, KEY_TYPES, excluded)


def guess_date_column(schema: Schema) -> Column | None:
    return _find_column(schema, _DATE_NAMES, [ColumnType.DATE])


def guess_quantity_column(schema: Schema) -> Column | None:
    return _find_column(schema, _QUANTITY_NAMES, [ColumnType.NUMERIC])


def guess_price_column(schema: Schema) -> Column | None:
    return _find_column(schema, _PRICE_NAMES, [ColumnType.NUMERIC])


def guess_amount_columns(schema: Schema) -> tuple[Column | None, Column | None]:
    """Return the amount of a line, or else its unit price and its quantity."""
    if amount := _find_column(schema, _LINE_AMOUNT_NAMES, [ColumnType.NUMERIC]):
        return amount, None
    price, quantity = guess_price_column(schema), guess_quantity_column(schema)
    if price and quantity:  # a total may be that of the whole invoice, repeated on each line
        return price, quantity
    numbers = [column for column in schema.pick(None, [ColumnType.NUMERIC]) if column is not quantity]
    numbers = [c for c in numbers if not _find_column(Schema([c]), _CUSTOMER_NAMES + _INVOICE_NAMES, KEY_TYPES)]
    total = _find_column(schema, _TOTAL_NAMES, [ColumnType.NUMERIC])
    return total or price or (numbers[0] if len(numbers) == 1 else None), None


def guess_category_column(schema: Schema, excluded: Collection[str]) -> Column | None:
    """Return the column that is named like a product category or a product, or else the first nominal feature."""
    features = (column for column in schema.pick(None, [ColumnType.NOMINAL]) if column.name not in excluded)
    return _find_column(schema, _CATEGORY_NAMES, KEY_TYPES, excluded) or next(features, None)


def is_time_column(column: Column) -> bool:
    return column.type == ColumnType.DATE or bool(_PERIOD_NAME.fullmatch(normalize_to_ascii_words(column.name)))
