"""Parse or detect the field separator of a delimited file."""

import re
from itertools import groupby

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.parsing.numbers import is_number
from flowtool.utils.formatting import quote_value

# The earlier entry wins a tie, because a comma is the most likely to occur inside a cell.
SEPARATORS_BY_NAME = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}
SEPARATOR_DECLARATION = re.compile(rb'"?sep=(.)"?[,;\t| ]*\n', re.IGNORECASE)
"""Matches the `sep=` line that declares the separator to Excel."""

_QUOTED_CELL = re.compile(r'(?:^|(?<=[\t;|,\n])) *+"(?:[^"]++|"")*+(?:"|\Z)')
_MIN_SAMPLE_BYTES, _MAX_SAMPLE_BYTES = 1 << 16, 1 << 21


def parse_separator(name_or_character: str) -> str:
    separator = (SEPARATORS_BY_NAME | {"space": " ", "\\t": "\t"}).get(name_or_character.lower(), name_or_character)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise FlowtoolError(
            tr(
                "{value} cannot be the separator. Give one character, or comma, semicolon, tab, bar or space.",
                value=quote_value(name_or_character),
            )
        )
    return separator


def detect_separator(content: bytes) -> str:
    """Return the separator that splits the longest run of consecutive lines into equal numbers of cells."""
    if declaration := SEPARATOR_DECLARATION.match(content):
        return parse_separator(declaration[1].decode(errors="replace"))
    end = content.find(b"\n", max(_MIN_SAMPLE_BYTES, 4 * content.find(b"\n"))) + 1 or len(content)
    sample = content[: min(end, _MAX_SAMPLE_BYTES)].decode(errors="ignore")
    sample = _QUOTED_CELL.sub("q", sample) if '"' in sample else sample
    lines = [line for line in sample.split("\n") if line.strip()][:300]

    def measure_longest_run(separator: str) -> int:
        runs = groupby(line.count(separator) for line in lines)
        return max((len(list(run)) for count, run in runs if count), default=0)

    best = max(SEPARATORS_BY_NAME.values(), key=measure_longest_run)
    if not measure_longest_run(best):
        return ","
    if best not in lines[0]:
        if best == "," and all(is_number(line.strip()) for line in lines if "," in line):
            return ";"  # one column of numbers that contain commas
        if sum(best in line for line in lines) < len(lines) / 4:
            return ","  # one column with an occasional separator character
    return best
