"""The ordered columns of a table, and their lookup by name."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import overload

from flowtool.data.column import Column, ColumnType, OriginalColumn, Role, normalize_nfc
from flowtool.data.column_ranges import is_column_range, resolve_column_ranges
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_did_you_mean, format_name_list, quote_value


class Schema(Sequence[Column]):
    """The ordered columns of a table, indexed by position or by name."""

    def __init__(self, columns: Iterable[Column], original_columns: Iterable[OriginalColumn] = ()) -> None:
        self._columns, self.original_columns = tuple(columns), tuple(original_columns)
        self._columns_by_name = {normalize_nfc(column.name): column for column in self._columns}
        if len(self._columns_by_name) < len(self._columns):
            name = Counter(map(normalize_nfc, self.names)).most_common(1)[0][0]
            raise FlowtoolError(tr("Two columns are named {name}. Rename one of them.", name=quote_value(name)))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self._columns]

    @overload
    def __getitem__(self, key: int | str) -> Column: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Column]: ...
    def __getitem__(self, key: int | str | slice) -> Column | Sequence[Column]:
        if not isinstance(key, str):
            return self._columns[key]
        if column := self._columns_by_name.get(key) or self._columns_by_name.get(normalize_nfc(key)):
            return column
        if is_column_range(key) and len(names := resolve_column_ranges(self, [key], tuple(ColumnType))) == 1:
            return self[names[0]]
        hint = format_did_you_mean(key, self.names) or " " + tr(
            "The columns are {names}.", names=format_name_list(self.names, 12)
        )
        raise FlowtoolError(tr("There is no column {key}.{hint}", key=quote_value(key), hint=hint))

    def has_column(self, name: str, column_type: ColumnType | None = None) -> bool:
        column = self._columns_by_name.get(normalize_nfc(name))
        return column is not None and column_type in (None, column.type)

    def __iter__(self) -> Iterator[Column]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self._columns == other._columns

    def __hash__(self) -> int:
        return hash(self._columns)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{column.name!r}: {column.type}' for column in self)})"

    def pick(self, names: Iterable[str] | None, types: Collection[ColumnType] = tuple(ColumnType)) -> list[Column]:
        """Return the columns in `names`, whatever their role, in table order.

        If `names` is None, return the feature columns of `types`. A named column of another type is an error.
        """
        if names is None:
            return [column for column in self if column.role == Role.FEATURE and column.type in types]
        selected_names = {self[name].name for name in resolve_column_ranges(self, list(names), types)}
        columns = [column for column in self if column.name in selected_names]
        for column in columns:
            if column.type not in types:
                allowed_types = f" {tr('and')} ".join(map(tr, types))
                raise FlowtoolError(
                    tr(
                        "Column {column} is of type {type}, but only {allowed_types} columns are allowed. Remove it "
                        "from the selected columns.",
                        column=quote_value(column.name),
                        type=tr(column.type),
                        allowed_types=allowed_types,
                    )
                )
        return columns
