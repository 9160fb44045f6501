"""Parse the declarations before `@data`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from flowtool.data import Column, ColumnType, normalize_nfc
from flowtool.errors import FlowtoolError, LineError
from flowtool.io.arff import tokenizer_kernels
from flowtool.io.arff.date_format import JavaDateFormat
from flowtool.io.arff.tokens import LabelIndex, TokenArray
from flowtool.io.limits import MAX_COLUMNS
from flowtool.io.text.chunk_reader import TextChunk
from flowtool.language import tr
from flowtool.parsing.strict_cast import normalize_nfc_array
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import get_cancellation_callback

DEFAULT_DATE_FORMAT = "yyyy-MM-dd'T'HH:mm:ss"

_ATTRIBUTE_TYPES = dict.fromkeys(("numeric", "real", "integer"), ColumnType.NUMERIC)
_ATTRIBUTE_TYPES |= {"string": ColumnType.STRING, "date": ColumnType.DATE}


@dataclass
class ArffHeader:
    relation: str = ""
    columns: dict[str, Column] = field(default_factory=dict)
    label_indexes: dict[str, LabelIndex] = field(default_factory=dict)
    date_formats: dict[str, JavaDateFormat] = field(default_factory=dict)

    @property
    def zoned_names(self) -> list[str]:
        """The date columns that are parsed to packed timestamps."""
        return [
            n
            for n, pattern in self.date_formats.items()
            if pattern.has_zone and self.columns[n].type == ColumnType.DATE
        ]


def read_header(
    chunks: Iterator[TextChunk], text_columns: Collection[str] = ()
) -> tuple[ArffHeader, TokenArray, float]:
    """Return the header, the remaining tokens of the last chunk consumed, and the fraction of the file read.

    `text_columns` are typed as strings, whatever the file declares.
    """
    header, check_cancellation = ArffHeader(), get_cancellation_callback()
    last_line = 1
    for chunk in chunks:
        tokens = TokenArray.from_chunk(chunk)
        start = 0
        for end in np.flatnonzero(tokens.token_types == tokenizer_kernels.END_OF_LINE):
            check_cancellation()
            if start < end:
                if tokens[start].lower() == "@data":
                    if not header.columns:
                        raise tokens.make_error(start, tr("no column is declared with @attribute before @data."))
                    header.columns |= {name: Column(name, ColumnType.STRING) for name in text_columns}
                    return header, tokens.slice_from(start + 1), chunk.fraction_read
                _parse_declaration_into_header(header, tokens, start, int(end))
            start = int(end) + 1
        last_line = tokens.get_line_number(start - 1)
    raise LineError(
        last_line, tr("the file ends before its @data line.") if header.columns else tr("the file has no columns.")
    )


def _parse_declaration_into_header(header: ArffHeader, tokens: TokenArray, start: int, end: int) -> None:
    keyword = tokens[start].lower()
    if keyword == "@relation":
        header.relation = normalize_nfc(" ".join(tokens[index] for index in range(start + 1, end)))
    elif keyword != "@attribute":
        hint = " " + tr("Is the @data line missing?") if header.columns else " " + tr("Is this an ARFF file?")
        raise tokens.make_error(
            start,
            tr(
                "expected @relation, @attribute or @data but found {text}.{hint}",
                text=quote_value(tokens[start]),
                hint=hint,
            ),
        )
    elif (
        tokens.token_types[end - 1] == tokenizer_kernels.UNCLOSED_QUOTE
        or end - start < 3
        or tokens.token_types[start + 1] > tokenizer_kernels.MISSING
    ):
        raise tokens.make_error(end - 1, tr("@attribute needs a name and then a type."))
    else:
        name = normalize_nfc(tokens[start + 1])
        if name in header.columns:
            raise tokens.make_error(
                start, tr("a second column is named {name}. Rename one of them.", name=quote_value(name))
            )
        if len(header.columns) == MAX_COLUMNS:
            raise tokens.make_error(
                start, tr("there are over {maximum:,} columns, which is the limit.", maximum=MAX_COLUMNS)
            )
        try:
            header.columns[name] = _parse_attribute_type(header, name, tokens, start + 2, end)
        except FlowtoolError as error:
            raise tokens.make_error(start, tr("column {name}: {error}", name=quote_value(name), error=error)) from None


def _parse_attribute_type(header: ArffHeader, name: str, tokens: TokenArray, start: int, end: int) -> Column:
    if tokens.token_types[start] == tokenizer_kernels.OPEN_BRACE:
        stop = start + 1 + int(np.argmax(tokens.token_types[start + 1 : end + 1] > tokenizer_kernels.MISSING))
        if tokens.token_types[stop] != tokenizer_kernels.CLOSE_BRACE:
            raise FlowtoolError(tr("the list of labels must end with } on the same line."))
        # Weka allows a weight such as {2} after the type, which its clusterers ignore.
        if stop + 1 < end and tokens.token_types[stop + 1] != tokenizer_kernels.OPEN_BRACE:
            raise FlowtoolError(tr("unexpected {text} after the list of labels.", text=quote_value(tokens[stop + 1])))
        labels = tuple(dict.fromkeys(normalize_nfc_array(tokens.strings[start + 1 : stop]).to_pylist()))
        header.label_indexes[name] = LabelIndex(labels)
        return Column(name, ColumnType.NOMINAL, labels)
    type_name = tokens[start].lower()
    if type_name == "relational":
        raise FlowtoolError(tr("a relational attribute holds a nested table in each row, which is not supported."))
    column_type = _ATTRIBUTE_TYPES.get(type_name.partition("[")[0].partition("(")[0])
    if column_type is None:
        raise FlowtoolError(
            tr(
                "{text} is not a type. Use numeric, string, date or a list of labels in braces; a name with spaces "
                "goes in quotes.",
                text=quote_value(tokens[start]),
            )
        )
    if column_type == ColumnType.DATE:
        has_format = tokens.token_types[start + 1] <= tokenizer_kernels.MISSING
        header.date_formats[name] = JavaDateFormat(tokens[start + 1] if has_format else DEFAULT_DATE_FORMAT)
    return Column(name, column_type)
