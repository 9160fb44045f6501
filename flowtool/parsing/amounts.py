"""Parse numbers with a currency, a percent sign, a magnitude or a unit: $1.5M, (20.000 ₫), 13%, 72 kg.

A cell is split into its number and its *template*, the text with # in the number's position. A column has few
distinct templates, so each is interpreted once, in Python.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from flowtool.data import arrow
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.numbers import is_number, mask_digits, normalize_width
from flowtool.utils.typing import FloatArray, IndexArray

_SYNONYMS = dict.fromkeys(["đ", "vnd", "vnđ", "đồng", "dong"], "₫")  # not translated
_SYNONYMS |= {"usd": "$", "us$": "$", "eur": "€", "euro": "€", "gbp": "£", "jpy": "¥", "円": "¥", "inr": "₹"}
_CURRENCY_CODES = re.compile(
    "aed|ars|aud|bdt|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|hkd|huf|idr|ils|kes|khr|krw|lak|lkr|mmk|mxn|myr|ngn|nok"
    "|nzd|pen|php|pkr|pln|qar|rmb|ron|rub|sar|sek|sgd|thb|try|twd|uah|zar|rs|rp|rm|kr|zł|kč|元|원"
)
_EXPONENTS = dict.fromkeys(["k", "thousand", "nghìn", "ngàn", "nghin", "ngan"], 3)  # not translated
_EXPONENTS |= dict.fromkeys(["m", "mn", "mio", "mil", "million", "tr", "triệu", "trieu"], 6)  # not translated
_EXPONENTS |= dict.fromkeys(["b", "bn", "billion", "tỷ", "tỉ", "ty"], 9) | {"trillion": 12}  # not translated
_RATIO_EXPONENTS = {"%": -2, "‰": -3}
_TEMPLATE_PATTERN = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])? ?(?P<prefix>[^-+()#]*?)\.? ?(?:(?P<inner_sign>[-+])|(?P<inner_open>\())? ?#"
    r"(?:[.,]-+)?(?P<inner_close>\))? ?(?P<suffix>[^-+()#]*?)\.? ?(?:(?P<close>\))|(?P<trailing_minus>-))?"
)
_LEDGER_SIDE_PATTERN = re.compile(r"(?P<amount>[^#]*#(?: \w{3}(?= ))?) ?(?:cr|(?P<debit>dr))\.?")
"""A bank statement marks credits and debits."""
_UNIT_PATTERN = re.compile(r"(?!(?:st|nd|rd|th|am|pm|plus|more)$)(?:°[cf]?|[dghlmstvwx]|[^\W\d_]{2,12})[23]?")
_CELL_PATTERN = (
    r"^(?P<prefix>[^0-9]*?)(?P<number>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?(?:[eE][+\-]?[0-9]+)?|(?i:inf|infinity)$)"
    r"(?P<suffix>[^0-9]*(?:m[23])?)$"
)
_MAX_CELL_LENGTH = 80
_match_cell = re.compile(_CELL_PATTERN).match
_ACCOUNTING_ZERO_PATTERN = r"^(\p{Sc} *)-+$|^-+( *\p{Sc})$"
_INFIX_MAGNITUDE_PATTERN = r"(?i)^([0-9]+) ?(k|tr|triệu|tỷ|tỉ) ?([0-9]{1,3})$"
"""Vietnamese writes 2.5 million as 2tr5."""


class AmountTemplate(NamedTuple):
    sign: int = 1
    exponent: int = 0
    unit: str = ""
    """The currency, % or other unit, in a normalized form."""
    is_currency: bool = False
    may_be_code: bool = False
    """Whether the letters could belong to a code or a category, as in 4K, 12B and 36 months."""

    @property
    def has_no_third_decimal(self) -> bool:
        """Whether a separator before three digits must group thousands. Prices such as $3.499 do exist."""
        return self.is_currency and not self.exponent and self.unit not in ("$", "£")


def _is_currency(word: str) -> bool:
    has_symbol = len(word) <= 4 and any(unicodedata.category(c) == "Sc" for c in word)  # not translated
    return bool(_CURRENCY_CODES.fullmatch(word)) or (has_symbol and sum(not c.isalpha() for c in word) == 1)


@lru_cache(maxsize=1024)
def interpret_template(template: str, m_is_unit: bool = False) -> AmountTemplate | None:
    """Return what the text around # means, or None if it makes the cell something other than a number.

    `m_is_unit` reads a lone m as metres or minutes instead of millions.
    """
    template = " ".join(re.sub(r"[−–]", "-", template.lower()).split())
    template = re.sub(r"^'(?=-)", "", template)  # exports escape a minus, lest a spreadsheet read it as a formula
    if side := _LEDGER_SIDE_PATTERN.fullmatch(template):
        amount = interpret_template(side["amount"], m_is_unit)
        factor = -1 if side["debit"] else 1
        return amount and amount._replace(sign=factor * amount.sign, may_be_code=not amount.is_currency)
    if len(template) > 40 or not (match := _TEMPLATE_PATTERN.fullmatch(template)):
        return None
    open_count = bool(match["open"]) + bool(match["inner_open"])
    signs = [sign for name in ("sign", "inner_sign", "trailing_minus") if (sign := match[name])] + ["-"] * open_count
    if len(signs) > 1 or open_count != bool(match["close"]) + bool(match["inner_close"]):
        return None
    suffix, slash, period = match["suffix"].partition("/")  # a rate, such as $5/month
    if slash and not period.isalpha():
        return None
    magnitude = next(
        (
            word
            for word in _EXPONENTS
            if suffix.startswith(word)
            and (not (rest := suffix[len(word) :].strip()) or _is_currency(_SYNONYMS.get(rest, rest)))
            and not (m_is_unit and word == "m")
        ),
        "",
    )
    prefix, suffix = (_SYNONYMS.get(word, word) for word in (match["prefix"], suffix.removeprefix(magnitude).strip()))
    sign, exponent = -1 if signs == ["-"] else 1, _EXPONENTS.get(magnitude, 0)
    words = [word for word in (prefix, suffix) if word]
    if not words:
        return AmountTemplate(
            sign, exponent, slash + period, may_be_code=len(magnitude) <= 1 and bool(magnitude + slash)
        )
    if all(map(_is_currency, words)):
        return AmountTemplate(sign, exponent, words[-1] + slash + period, is_currency=True)
    if len(words) == 1 and words[0] in _RATIO_EXPONENTS:
        return AmountTemplate(sign, _RATIO_EXPONENTS[words[0]], "%" + slash + period)
    if not prefix and _UNIT_PATTERN.fullmatch(suffix):
        singular = suffix.removesuffix("s") if len(suffix) > 2 else suffix
        return AmountTemplate(sign, 0, singular + slash + period, may_be_code=True)
    return None


def _split_amount(text: str) -> tuple[str, AmountTemplate] | None:
    """Return the number and the template of one cell, or None if it is not an amount."""
    if len(text) > _MAX_CELL_LENGTH:
        return None
    if "-" in text and _is_currency(symbol := text.strip("- ")) and not symbol.isalpha():
        text = f"{symbol}0"  # the accounting format for zero
    match = _match_cell(unicodedata.normalize("NFKC", _move_magnitude_to_end(text)).strip("\u200e\u200f"))
    template = match and interpret_template(f"{match['prefix']}#{match['suffix']}")
    return (number, template) if match and template and is_number(number := match["number"].lstrip(".")) else None


def is_amount(text: str) -> bool:
    """Whether `text` is a number, with or without a valid template."""
    return _split_amount(text) is not None


def needs_decimal_comma(text: str) -> bool:
    """Whether `text` is an amount that a decimal point cannot read, or would misread as it would 120.000 ₫."""
    if not (parts := _split_amount(text)):
        return False
    number, template = parts
    has_grouping_point = template.has_no_third_decimal and re.search(r"\.\d{3}$", number) is not None
    return has_grouping_point or not is_number(number, "point")


class SplitAmounts(NamedTuple):
    numbers: arrow.StringArray
    """The unsigned number in each string, or null if it has none or several."""
    templates: DictionaryArray

    @classmethod
    def from_strings(cls, strings: arrow.StringArray) -> SplitAmounts:
        def rewrite(pattern: str, replacement: str) -> Callable[[arrow.StringArray], arrow.StringArray]:
            return lambda matches: pc.replace_substring_regex(matches, pattern, replacement)

        strings = normalize_width(strings)
        shapes = _encode_shapes(strings)
        for pattern, transform in (
            (_ACCOUNTING_ZERO_PATTERN, rewrite("-+", "0")),
            (r"\.[0-9]{3} ?d$", rewrite("d$", "₫")),  # đ, typed without accents
            (
                r"[A-Za-z]\.[0-9]",
                rewrite(r"([A-Za-z])\.([0-9])", r"\1 \2"),
            ),  # the point in Rs.500 is not a decimal point
            (_INFIX_MAGNITUDE_PATTERN, lambda matches: arrow.map_strings(matches, _move_magnitude_to_end)),
        ):
            if pc.any(pc.match_substring_regex(shapes.dictionary, pattern)).as_py():
                strings = arrow.transform_strings_matching_regex(strings, pattern, transform)
                shapes = _encode_shapes(strings)
        prefixes, numbers, suffixes = pc.extract_regex(shapes.dictionary, _CELL_PATTERN).flatten()
        templates = pc.binary_join_element_wise(prefixes, suffixes, arrow.make_string_scalar("#"))
        starts, lengths = (shapes.expand_to_rows(arrow.to_numpy(pc.binary_length(a)), 0) for a in (prefixes, numbers))
        return cls(_take_substrings(strings, starts, lengths), DictionaryArray(templates, shapes.codes).encode())

    def apply_templates(self, numbers: FloatArray, m_is_unit: bool = False, exponent_offset: int = 0) -> FloatArray:
        """Return the parsed `numbers` with each one's sign and magnitude, or NaN if its template is not valid.

        `exponent_offset` is added to the exponent of each percentage.
        """
        templates = [interpret_template(text, m_is_unit) for text in self.templates.dictionary.to_pylist()]
        signs = np.array([template.sign if template else np.nan for template in templates], np.float64)
        exponents = np.array([template.exponent if template else 0 for template in templates], np.float64)
        exponents[exponents < 0] += exponent_offset
        values = numbers * self.templates.expand_to_rows(signs, np.nan)
        return _shift_decimal_point(values, self.templates.expand_to_rows(exponents, 0)) if exponents.any() else values


def _encode_shapes(strings: arrow.StringArray) -> DictionaryArray:
    """Return `strings` with masked digits, except in m2 and m3. Few distinct ones remain for the slow patterns."""
    return DictionaryArray(mask_digits(strings, except_after="m")).encode()


def _take_substrings(strings: arrow.StringArray, starts: IndexArray, lengths: IndexArray) -> arrow.StringArray:
    """Return `lengths` bytes of each string from its byte offset in `starts`, or null for a length of 0."""
    offsets, buffer = arrow.get_string_buffers(strings)
    starts = offsets[:-1] + starts
    bounds = np.append(np.column_stack([starts, starts + lengths]), offsets[-1])
    indices = np.where(lengths > 0, 2 * np.arange(len(strings)), -1)
    return arrow.take_or_null(arrow.from_string_buffers(bounds, buffer), indices)


def _move_magnitude_to_end(text: str) -> str:
    """Rewrite 2tr5 as 25e-1tr, which needs no decimal separator."""
    return re.sub(_INFIX_MAGNITUDE_PATTERN, lambda match: f"{match[1]}{match[3]}e-{len(match[3])}{match[2]}", text)


def _shift_decimal_point(values: FloatArray, exponents: FloatArray) -> FloatArray:
    """Multiply by powers of ten through the integer mantissa, so that 7.3% is the same float as 0.073."""
    with np.errstate(all="ignore"):
        digits = 14 - np.floor(np.log10(np.abs(values)))
        mantissas, shifts = np.rint(values * 10**digits), exponents - digits
        shifted = np.where(shifts < 0, mantissas / 10**-shifts, mantissas * 10**shifts)
        return np.where((exponents != 0) & np.isfinite(shifted), shifted, values * 10**exponents)
