"""Find labels that differ only in letter case, spacing, Unicode form or a final period, such as Male and MALE."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto

MAX_MERGED_LABELS = 10_000
"""A column with more labels holds names or codes, not categories."""

_INSIGNIFICANT_CHARACTERS = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]|(?<!\d)\s+|\s+(?![\s\d])")
_VIETNAMESE_TONE_BEFORE_VOWEL = re.compile(r"(?i)(o(?=.[ae])|u(?=.y))([\u0300\u0301\u0303\u0309\u0323])([aey])")
"""Both hòa and hoà are standard spellings."""
_FINAL_PERIOD = re.compile(r"(?<=[^\d.])\.$")
_ANSWER_INITIALS = frozenset("mfyntuox")
_NUMBERED_WORD = re.compile(r"[A-Za-z]{4,}[-_]?\d\d?")
_MIN_IRREGULAR_LABELS = 3
"""Brands such as iPhone have irregular case too."""


class LabelKind(Enum):
    """What the form of a column's labels says about their letter case."""

    WORDS = auto()
    """Case has no meaning, as in names and e-mail addresses."""
    CODES = auto()
    """Case may have a meaning, as in a1, or in a repeated letter such as the genotype Aa."""
    GENERATED_CODES = auto()
    """Case changes where a typist would not change it, as in aB3xK."""


def classify_labels(labels: Collection[str], are_keys: bool = False) -> LabelKind:
    """Return the kind of the distinct `labels`. If they `are_keys`, short and numbered words are codes too."""
    tokens = [
        label
        for label in labels
        if label.isascii() and " " not in label and "@" not in label and label.lower() != label.upper()
    ]
    irregular = {
        token for token in tokens if token not in (token.lower(), token.upper(), token.title(), token.capitalize())
    }
    if len(irregular) >= max(_MIN_IRREGULAR_LABELS, len(labels) / 5) or len(irregular) > len(labels) / 2:
        return LabelKind.GENERATED_CODES
    code_count = sum(
        token in irregular
        or (any(map(str.isdigit, token)) and (are_keys or not _NUMBERED_WORD.fullmatch(token)))
        or (len(set(token.lower())) == 1 and token.lower() not in _ANSWER_INITIALS)
        or (are_keys and len(token) <= 2)
        for token in tokens
    )
    return LabelKind.CODES if code_count > len(labels) / 2 else LabelKind.WORDS


def normalize_accents(label: str) -> str:
    """Return `label` in Unicode's decomposed form, with each Vietnamese tone mark in one position."""
    return _VIETNAMESE_TONE_BEFORE_VOWEL.sub(r"\1\3\2", unicodedata.normalize("NFKD", label))


def _normalize_spacing_and_form(label: str) -> str:
    if label.isascii() and label.isalnum():
        return label
    return " ".join(_INSIGNIFICANT_CHARACTERS.sub("", normalize_accents(label)).split())


def _normalize_case_spacing_and_form(label: str) -> str:
    return _FINAL_PERIOD.sub("", _normalize_spacing_and_form(label.casefold()).casefold())


def _group_indices(labels: Sequence[str], normalize: Callable[[str], str]) -> list[list[int]]:
    indices_by_key: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        indices_by_key.setdefault(normalize(label), []).append(index)
    return [indices for indices in indices_by_key.values() if len(indices) > 1]


def find_label_variants(labels: Sequence[str]) -> list[list[int]]:
    """Return the indices of each group of equivalent `labels`. Case is significant if most labels are codes."""
    if len(labels) > MAX_MERGED_LABELS:
        return []
    # For most columns, one pass over the joined text shows that there are no variants: they would share their ASCII.
    text = unicodedata.normalize("NFKD", "\0".join(labels).casefold()).casefold().encode("ascii", "ignore").decode()
    keys = "".join(text.split()).replace(".", "").split("\0")
    if len(set(keys)) == len(keys) == len(labels):
        return []
    groups = _group_indices(labels, _normalize_case_spacing_and_form)
    if groups and classify_labels(labels) is not LabelKind.WORDS:
        return _group_indices(labels, _normalize_spacing_and_form)
    return groups
