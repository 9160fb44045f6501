"""Elide related texts, such as column names, so that no two of them become equal."""

import heapq
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import batched, count, islice

from flowtool.utils.formatting import escape_control_characters
from flowtool.utils.parallel import get_cancellation_callback

_ELLIPSIS = "…"
_MAX_LENGTH = 200
_MAX_LINE_COUNT = 3
_MAX_WINDOW_COUNT = 4
_READABLE_MARGIN = 2
_SORT_BATCH_SIZE = 10_000


class DistinctElider:
    """Elides each of a set of texts to a form that, with "…" as a wildcard, matches no other text of the set.

    Two results therefore differ even if they were elided to different lengths.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._numbers = {
            text: number for number, text in enumerate(dict.fromkeys(map(escape_control_characters, texts)), 1)
        }
        # The texts can be all the labels of a column, and `sorted` holds the GIL.
        runs = []
        for batch in batched(self._numbers, _SORT_BATCH_SIZE, strict=False):
            get_cancellation_callback()()
            runs.append(sorted(batch))
        self._sorted_texts = list(heapq.merge(*runs))
        self._cache: dict[tuple[str, int], str] = {}

    def elide(self, text: str, max_length: int = 40) -> str:
        """Return `text` on one printable line of at most `max_length` characters, or more if a number needs them."""
        text = escape_control_characters(text)
        if len(text) <= max_length:
            return text
        if (text, max_length) not in self._cache:
            self._cache[text, max_length] = self._select_unambiguous_elision(text, max(2, max_length))
        return self._cache[text, max_length]

    def elide_to_width(self, text: str, max_width: float, measure_width: Callable[[str], float]) -> str:
        """Return `text` elided so that `measure_width` of it is at most `max_width`, if any length allows that."""
        length = min(len(escape_control_characters(text)), _MAX_LENGTH)
        while (width := measure_width(elided := self.elide(text, length))) > max_width and length > 2:
            length = max(2, min(length - 1, int(length * max_width / width) + 1))
        return elided

    def wrap_to_width(self, text: str, max_width: float, measure_width: Callable[[str], float]) -> list[str]:
        """Wrap `text` at spaces into lines of `max_width`, and elide it if it needs more than three."""

        def wrap_words(candidate: str) -> list[str]:
            lines: list[str] = []
            for word in candidate.split(" "):
                if lines and (len(lines) == _MAX_LINE_COUNT or measure_width(f"{lines[-1]} {word}") <= max_width):
                    lines[-1] += f" {word}"
                else:
                    lines.append(word)
            return lines

        def measure_wrapped_width(candidate: str) -> float:
            # The cap makes the length fall in small steps, since the width is not proportional to it.
            return min(max(map(measure_width, wrap_words(candidate))), 1.1 * max_width + 1)

        return wrap_words(self.elide_to_width(text, max_width, measure_wrapped_width))

    def _select_unambiguous_elision(self, text: str, length: int) -> str:
        """Return the first unambiguous elision, preferring one whose difference is not next to an ellipsis."""
        for margin in _READABLE_MARGIN, 0:
            for candidate in self._generate_candidates(text, length):
                get_cancellation_callback()()
                pattern = re.sub(
                    f"[^{_ELLIPSIS}]{{0,{margin}}}{_ELLIPSIS}[^{_ELLIPSIS}]{{0,{margin}}}", _ELLIPSIS, candidate
                )
                if next(self._iter_other_texts_matching_elision(pattern, text), None) is None:
                    return candidate
        suffix = f"{_ELLIPSIS}#{self._numbers.get(text, 0)}"
        return text[: max(0, length - len(suffix))] + suffix

    def _generate_candidates(self, text: str, length: int) -> Iterator[str]:
        """Yield elisions of `text` to `length`: in the middle, then around a difference from a similar text."""
        kept_count = length - 1

        def elide_middle(head_length: int) -> str:
            return text[:head_length] + _ELLIPSIS + text[len(text) - kept_count + head_length :]

        yield elide_middle(kept_count - kept_count // 2)
        yield elide_middle(kept_count)
        head_length = length // 4
        head, tail = text[:head_length], text[len(text) - head_length :]
        for other in islice(self._iter_other_texts_matching_elision(head + _ELLIPSIS + tail, text), _MAX_WINDOW_COUNT):
            difference_index = next(i for i in count() if text[i : i + 1] != other[i : i + 1])
            for suffix in tail, "":
                window_length = length - 2 - len(head) - len(suffix)
                start = max(head_length + 1, difference_index - window_length // 2)
                if window_length > 0 and start + window_length < len(text) - len(suffix):
                    yield head + _ELLIPSIS + text[start : start + window_length] + _ELLIPSIS + suffix
        yield from map(elide_middle, range(kept_count - 1, -1, -1))

    def _iter_other_texts_matching_elision(self, elided: str, text: str) -> Iterator[str]:
        """Yield the texts other than `text` that `elided` could stand for."""
        head, *inner_parts, tail = elided.split(_ELLIPSIS)
        for index in range(bisect_left(self._sorted_texts, head), len(self._sorted_texts)):
            if not (other := self._sorted_texts[index]).startswith(head):
                return
            if other == text or not other.endswith(tail, len(head)):
                continue
            remainder = other[len(head) : len(other) - len(tail)]
            for part in filter(None, inner_parts):
                _, separator, remainder = remainder.partition(part)
                if not separator:
                    break
            else:
                yield other
