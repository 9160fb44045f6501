"""One rule for each kind of column that is not a feature. A name alone never decides: the values must agree."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto

import numpy as np

from flowtool.data.column import ColumnType
from flowtool.data.roles import column_sample as patterns
from flowtool.data.roles import names
from flowtool.data.roles.column_sample import ColumnSample
from flowtool.data.roles.distinct_text import MIN_RELIABLE_ROWS
from flowtool.utils.typing import FloatArray

_MAX_CATEGORY_LABELS = 10
"""Text with up to this many labels, such as new and returning, is a category unless its values show otherwise."""
_MAX_CATEGORY_CODES = 100
_PROBE_ROWS = 200


class IdKind(Enum):
    """Why a column has the role `id`."""

    NAMED_ID = auto()
    ROW_COUNTER = auto()
    POSTCODE = auto()
    TELEPHONE = auto()
    EMAIL = auto()
    ADDRESS = auto()
    PERSON_NAME = auto()
    ACCOUNT = auto()
    DISTINCT_TEXT = auto()


def _has_many_labels(sample: ColumnSample) -> bool:
    return len(sample.distinct_texts) > _MAX_CATEGORY_LABELS and not sample.has_name(names.CATEGORY)


def _is_row_counter(sample: ColumnSample) -> bool:
    """An exported index, or integers that do not repeat although measurements in so narrow a range would."""
    has_counter_name = names.is_counter_name(sample.column.name)
    is_index = sample.is_unnamed_index or names.UNNAMED_INDEX.fullmatch(sample.words)
    numbers = sample.integers if has_counter_name or is_index else sample.code_numbers
    if len(numbers) < max(2, 0.95 * len(sample.values)):
        return False
    if is_index:
        return True
    distinct = sample.distinct_numbers
    duplicate_count, low, high = len(numbers) - len(distinct), distinct[0], distinct[-1]
    if duplicate_count > 0.05 * len(numbers):
        return False
    is_ascending = bool((np.diff(numbers) > 0).all())
    if len(numbers) < MIN_RELIABLE_ROWS:
        counts_from_start = is_ascending and low <= 1 and high - low == len(numbers) - 1
        return bool(counts_from_start and len(numbers) >= 5 and sample.is_first_column)
    # Large counts seldom repeat either, but they are neither ascending nor within a narrow range.
    if has_counter_name and not duplicate_count and (is_ascending or high - low < low):
        return True
    return bool(duplicate_count <= _get_max_counter_duplicates(len(numbers), high - low))


def _get_max_counter_duplicates(row_count: int, value_range: float | FloatArray) -> float | FloatArray:
    # Random values repeat at least this often (the birthday problem). The margin makes an error rarer than 1e-4.
    expected_duplicates = row_count**2 / (2 * (value_range + 1))
    return (expected_duplicates - 10) / 5


def _is_postcode(sample: ColumnSample) -> bool:
    return sample.has_name(names.POSTCODE) and (
        sample.has_texts(patterns.HAS_DIGIT) or float(sample.code_numbers.max(initial=0)) >= 100
    )


def _is_telephone_number(sample: ColumnSample) -> bool:
    if sample.has_name(names.TELEPHONE) and (sample.has_digit_count(7, 3) or sample.has_texts(patterns.MOSTLY_DIGITS)):
        return True
    return sample.has_texts(patterns.TELEPHONE_NUMBER) and not (_has_account_name(sample) and _has_many_labels(sample))


def _is_email_address(sample: ColumnSample) -> bool:
    return sample.has_texts(patterns.EMAIL_ADDRESS, 0 if sample.has_name(names.EMAIL) else 0.25)


def _is_address(sample: ColumnSample) -> bool:
    if _has_many_labels(sample) and (sample.has_name(names.ADDRESS) or sample.has_texts(patterns.PROFILE_URL)):
        return True
    if sample.has_name(names.CATEGORY):  # a store may be named after its address
        return False
    return (
        sample.has_texts(patterns.HAS_DIGIT) or sample.has_texts(patterns.PLACE_NAMES)
        if sample.has_name(names.ADDRESS)
        else sample.has_texts(patterns.STREET_ADDRESS)
        or (_has_many_labels(sample) and sample.has_texts(patterns.IP_ADDRESS, 0.9))
    )


def _is_person_name(sample: ColumnSample) -> bool:
    if not sample.distinct_texts or sample.has_name(names.CATEGORY):
        return False
    is_person, is_name = sample.has_name(names.PERSON), sample.has_name(names.NAME)
    if sample.has_name(names.PERSON_NAME) or (is_person and is_name and not _names_a_category(sample)):
        return len(sample.distinct_texts) > 2 or sample.has_texts(patterns.COMMON_FULL_NAME)
    # "Name" also heads a column of species, and "Customer" one of new and returning.
    has_many_labels = _has_many_labels(sample)
    if sample.words == "name":
        return has_many_labels or sample.has_texts(patterns.CAPITALIZED_WORDS, 0.8) or _has_full_names(sample)
    if has_many_labels and names.PERSON.fullmatch(sample.words) and not sample.has_texts(patterns.HAS_DIGIT):
        return True
    if has_many_labels and is_person and sample.has_texts(patterns.CAPITALIZED_WORDS, 0.8):
        return True
    # Without diacritics, "họ" (family name) is also "hộ" (household).
    return (is_person or has_many_labels or sample.words == "ho") and _has_full_names(sample)


def _names_a_category(sample: ColumnSample) -> bool:
    """Whether the name is like "customer group name" or "tên nhóm khách hàng"."""
    return names.CATEGORY.search(names.NAME.sub("", sample.words).strip()) is not None


def _has_full_names(sample: ColumnSample) -> bool:
    min_fraction = 0.25 if sample.has_texts(patterns.CAPITALIZED_WORDS, 0.8) else 0.8
    return sample.has_texts(patterns.COMMON_FULL_NAME, min_fraction)


def _has_account_name(sample: ColumnSample) -> bool:
    return any(map(names.ACCOUNT.fullmatch, (sample.words, names.NUMBER_WORD.sub("", sample.words))))


def _is_account_number(sample: ColumnSample) -> bool:
    """Codes have a fixed length, and quantities do not. The longer the code, the less its name matters."""
    if _has_account_name(sample):
        has_text_codes = _has_many_labels(sample) and sample.has_texts(patterns.HAS_DIGIT)
        if has_text_codes or sample.has_digit_count(4) or sample.has_digit_count(8, 6):
            return True
    if sample.has_name(names.NUMBER_HEAD) and sample.has_digit_count(6):
        return True
    if len(sample.code_numbers) >= MIN_RELIABLE_ROWS and sample.has_digit_count(10):
        low, high = sample.distinct_numbers[[0, -1]]
        is_unix_time = any(unit <= low and high < 2.2 * unit for unit in (1e9, 1e12))
        # Amounts in dong reach 11 digits too, but they share no prefix.
        return bool(not is_unix_time and (low >= 1e11 or high < 1.2 * low))
    has_many_texts = len(sample.distinct_texts) > MIN_RELIABLE_ROWS
    return has_many_texts and not sample.has_name(names.QUANTITY) and sample.has_texts(patterns.DIGIT_CODE, 0.9)


def get_id_candidate_mask(samples: Sequence[ColumnSample]) -> list[bool]:
    """Return whether any rule can match each of the `samples` of one table. It keeps wide tables fast to load."""
    heads = [sample.values[:_PROBE_ROWS] for sample in samples if sample.column.type == ColumnType.NUMERIC]
    probes = iter(_probe_numbers(np.array(heads), len(samples[0].values)) if heads else ())
    return [
        _is_numeric_candidate(sample, *next(probes))
        if sample.column.type == ColumnType.NUMERIC
        else bool(sample.distinct_texts)
        for sample in samples
    ]


@np.errstate(all="ignore")
def _probe_numbers(heads: FloatArray, row_count: int) -> Iterable[tuple[bool, bool]]:
    """For each row of `heads`, return whether it has no fraction, and whether it may be a counter or a long code."""
    has_integers = ~(heads > np.floor(heads)).any(axis=1)
    heads = np.sort(heads[has_integers], axis=1)
    low, high = np.fmin.reduce(heads, axis=1, initial=np.inf), np.fmax.reduce(heads, axis=1, initial=-np.inf)
    max_duplicates = np.minimum(0.2 * heads.shape[1], _get_max_counter_duplicates(row_count, high - low))
    is_distinct = (heads[:, 1:] == heads[:, :-1]).sum(axis=1) <= max_duplicates
    is_code_like = has_integers.copy()
    is_code_like[has_integers] = is_distinct | (high >= 1e9) | (high < low)
    return zip(has_integers.tolist(), is_code_like.tolist(), strict=True)


def _is_numeric_candidate(sample: ColumnSample, has_integers: bool, is_code_like: bool) -> bool:
    if not has_integers:
        return False
    if sample.is_first_column or sample.has_name(names.CODE) or names.is_counter_name(sample.column.name):
        return len(sample.integers) > 0
    # Without such a name, only a row counter or a code of 10 digits can match.
    return (
        is_code_like and len(sample.integers) > 0 and (float(sample.integers.max()) >= 1e9 or _is_row_counter(sample))
    )


ID_RULES: Mapping[IdKind, Callable[[ColumnSample], bool]] = {
    IdKind.POSTCODE: _is_postcode,
    IdKind.EMAIL: _is_email_address,
    IdKind.TELEPHONE: _is_telephone_number,
    IdKind.ADDRESS: _is_address,
    IdKind.PERSON_NAME: _is_person_name,
    IdKind.ROW_COUNTER: _is_row_counter,
    IdKind.ACCOUNT: _is_account_number,
}
"""The first rule that matches gives the kind."""


def is_category_code(sample: ColumnSample) -> bool:
    """Few repeated integers under a `CATEGORY` name such as "Region". Counts of visits to a "Branch" include 0."""
    if sample.has_name(names.COUNT_BY_CATEGORY) or len(sample.integers) < MIN_RELIABLE_ROWS:
        return False
    distinct = sample.distinct_numbers
    if not 2 <= len(distinct) <= min(_MAX_CATEGORY_CODES, len(sample.integers) / 4):
        return False
    return bool(distinct[0] >= 1 or (len(distinct) > 2 and not sample.has_name(names.COUNTABLE_CATEGORY)))
