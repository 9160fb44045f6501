"""The bounded sample of a column that the role rules read, and the patterns that they look for in it."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowtool.data.base_table import BaseTable
from flowtool.data.block import ColumnValues
from flowtool.data.column import Column, ColumnType
from flowtool.data.roles import names
from flowtool.utils.typing import FloatArray

SAMPLE_ROWS = 5000
_MAX_TEXTS = 60
_MAX_TEXT_LENGTH = 120

# not translated: the patterns match a cell without diacritics, from its start
EMAIL_ADDRESS = re.compile(r".*?[\w.+-]@[\w-]+\.\w")
IP_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.|$)){4}$")
TELEPHONE_NUMBER = re.compile(r"(?=(?:\D*\d){9,15}\D*$)(?!\d\d?[-.]\d\d?[-.]\d{4}\b)(?:[+(0]|\d{3}-\d{3}-)[\d ().-]+$")
MOSTLY_DIGITS = re.compile(r"(?:[\s+().#/-]*[\dxX*]){7}")
HAS_DIGIT = re.compile(r".*\d")
DIGIT_CODE = re.compile(r"\d{5,}(?:-\d{4})?$")
STREET_ADDRESS = re.compile(
    r"(?:so )?\d+[a-z]?(?:[/-]\d+[a-z]?)*,? (?:(?:duong|pho|ngo|hem) |\w.*(?:"
    r" (?:st|street|rd|road|ave|avenue|blvd|lane|ln|drive|dr|way|court|ct|place)\b|, ?(?:p|q|tp|phuong|quan|xa)\b))",
    re.IGNORECASE,
)
PLACE_NAMES = re.compile(r".*\w, ?\w|(?:thon|ap|xom|to|khu pho|duong) \w", re.IGNORECASE)
PROFILE_URL = re.compile(
    r"(?:https?://)?(?:\w+\.)?(?:facebook|fb|linkedin|instagram|tiktok|twitter|x|zalo|wa|t)\.(?:com|me)/[\w@]"
)
CAPITALIZED_WORDS = re.compile(r"[A-Z][\w'.-]*(?:,? [A-Z][\w'.-]*){1,4}$")
COMMON_FULL_NAME = re.compile(
    r"(?:nguyen|tran|le|pham|hoang|huynh|phan|vu|vo|dang|bui|do|ho|ngo|duong|ly|dinh|truong|mrs?\.?|ms\.?|james|john|"
    r"robert|michael|william|david|richard|joseph|thomas|charles|christopher|daniel|matthew|anthony|mark|paul|steven|"
    r"andrew|joshua|kevin|brian|george|jason|ryan|peter|jack|mary|patricia|jennifer|linda|elizabeth|barbara|susan|"
    r"jessica|sarah|karen|lisa|nancy|sandra|ashley|emily|michelle|amanda|laura|anna|emma|maria|jane|alice|olivia)"
    r"(?: [a-z]|$)"
    r"|[a-z.' -]+ (?:smith|johnson|williams|brown|jones|garcia|miller|davis|wilson|taylor|anderson|lee|nguyen|tran)$",
    re.IGNORECASE,
)


@dataclass
class ColumnSample:
    """A column with the values of its first `SAMPLE_ROWS` rows, which do not depend on how the table is stored."""

    column: Column
    values: ColumnValues
    is_first_column: bool
    is_unnamed_index: bool
    """Whether this is an index that was exported without a name."""

    @cached_property
    def words(self) -> str:
        """The column's name, normalized for the patterns of `names`."""
        return names.normalize_to_ascii_words(self.column.name)

    def has_name(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self.words) is not None

    @cached_property
    def integers(self) -> FloatArray:
        """The non-missing values if all are non-negative integers, or else none."""
        if self.column.type != ColumnType.NUMERIC or (len(self.values) and self.values[0].item() % 1 > 0):
            return np.empty(0)
        numbers: FloatArray = self.values[~np.isnan(self.values)]
        return numbers if ((numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < np.inf)).all() else numbers[:0]

    @cached_property
    def code_numbers(self) -> FloatArray:
        """The `integers`, or none if the name is a quantity's."""
        is_quantity = len(self.integers) and self.has_name(names.QUANTITY) and not self.has_name(names.NUMBER_HEAD)
        return self.integers[:0] if is_quantity else self.integers

    @cached_property
    def distinct_numbers(self) -> FloatArray:
        """The distinct `integers`, ascending."""
        ordered = np.sort(self.integers)
        return ordered[np.diff(ordered, prepend=-1) > 0]

    def has_digit_count(self, minimum: int, maximum_difference: int = 0) -> bool:
        """Whether 90% of the non-zero `code_numbers` have about the same number of digits, at least `minimum`.

        Round numbers never qualify: amounts in dong are as long as telephone numbers, but end in zeros.
        """
        numbers = self.code_numbers[self.code_numbers > 0]
        if not len(numbers) or numbers.max() < 10 ** (minimum - 1):
            return False
        digit_counts = np.floor(np.log10(numbers)) + 1
        median = np.sort(digit_counts)[len(numbers) // 2]
        is_typical = (np.abs(digit_counts - median) <= maximum_difference) & (digit_counts >= minimum)
        return bool(is_typical.mean() >= 0.9 and (numbers % 1000 == 0).mean() < 0.5)

    @cached_property
    def distinct_texts(self) -> list[str]:
        """The labels, or distinct strings. Only the first `_MAX_TEXTS` are kept."""
        if self.column.type == ColumnType.STRING:
            texts = self.values.drop_null().unique()[:_MAX_TEXTS].to_pylist()
        else:
            texts = self.column.labels[:_MAX_TEXTS]
        # A spreadsheet's export marks text with a leading apostrophe, or as a formula.
        return [_remove_diacritics(text[:_MAX_TEXT_LENGTH]).strip("'=\"") for text in texts]

    def has_texts(self, pattern: re.Pattern[str], min_fraction: float = 0.5) -> bool:
        """Whether more than `min_fraction` of `distinct_texts` match `pattern`. Placeholders are a minority there."""
        texts = self.distinct_texts
        return bool(texts) and sum(map(bool, map(pattern.match, texts))) > min_fraction * len(texts)


def get_leading_cells(table: BaseTable) -> Mapping[str, ColumnValues]:
    """Return the first `SAMPLE_ROWS` rows of each column, or more if that saves a copy."""
    is_one_block = not len(table) or (not table.is_out_of_core and len(table.blocks) == 1)
    return (table if is_one_block else table.slice_rows(range(min(len(table), SAMPLE_ROWS)))).whole().cells


def _remove_diacritics(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFD", text.replace("đ", "d").replace("Đ", "D")).encode("ascii", "ignore").decode()
