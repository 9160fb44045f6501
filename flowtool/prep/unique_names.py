"""Generation of unique column names."""

from collections.abc import Iterable
from itertools import chain, count

from flowtool.data import normalize_nfc


def make_unique_names(preferred_names: Iterable[str], existing_names: Iterable[str]) -> list[str]:
    """Return `preferred_names`, with a suffix _2, _3, … on each one that is already in use."""
    used_names = set(map(normalize_nfc, existing_names))
    names = []
    for name in preferred_names:
        candidates = chain([name], map(f"{name}_".__add__, map(str, count(2))))
        names.append(next(candidate for candidate in candidates if normalize_nfc(candidate) not in used_names))
        used_names.add(normalize_nfc(names[-1]))
    return names
