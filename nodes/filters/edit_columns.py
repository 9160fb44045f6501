from flowtool import prep
from flowtool.data import ColumnType, Role, Table, normalize_nfc
from flowtool.engine import ColumnChanges, Context, Info, Node, param
from flowtool.io import loader_options
from flowtool.language import tr
from flowtool.parsing.options import DayOrder, DecimalSeparator, Percentages
from flowtool.utils.formatting import format_count


class EditColumns(Node):
    """Rename columns, change their types and roles, and merge their categories."""

    info = Info(
        "edit-columns",
        "Edit Columns",
        "Filters",
        "table-edit",
        ("RenameAttribute", "MergeManyValues", "RenameNominalValues", "StringToNominal", "ClassAssigner", "role"),
    )

    types: loader_options.TypeOverrides = loader_options.make_types_param(
        "Click a type or a role to change it. Double-click a column name or a category to rename it; "
        "categories with the same name merge."
    )
    roles: loader_options.RoleOverrides = loader_options.make_roles_param()
    rename: dict[str, str] = param({}, "New names", "From old names to new ones.", names=ColumnChanges())
    merge: dict[str, dict[str, str]] = param(
        {}, "Merged categories", "By column: from old categories to new ones.", names=ColumnChanges()
    )
    decimal: DecimalSeparator = loader_options.make_decimal_param(advanced=True)
    day_order: DayOrder = loader_options.make_day_order_param(advanced=True)
    percentages: Percentages = loader_options.make_percentages_param()

    def _get_edited_column_names(self) -> list[str]:
        return list(dict.fromkeys([*self.rename, *self.types, *self.roles, *self.merge]))

    def _build_column_edit(self, name: str) -> prep.ColumnEdit:
        return prep.ColumnEdit(
            normalize_nfc(self.rename.get(name, "").strip()),
            ColumnType(self.types[name]) if name in self.types else None,
            Role(self.roles[name]) if name in self.roles else None,
            {
                normalize_nfc(old_label): normalize_nfc(new_label)
                for old_label, new_label in self.merge.get(name, {}).items()
            },
            decimal=self.decimal,
            day_order=self.day_order,
            percentages=self.percentages if self.types.get(name) == "numeric" else "auto",
        )

    def run(self, ctx: Context, data: Table) -> Table:
        if not self._get_edited_column_names():
            return data
        step, warnings = prep.EditColumnsStep.fit(
            data, {name: self._build_column_edit(name) for name in self._get_edited_column_names()}, ctx.tick
        )
        ctx.warnings += warnings
        return data.apply(step, ctx.tick)

    def get_caption(self) -> str:
        names = self._get_edited_column_names()
        return format_count(len(names), "column") if len(names) > 2 else ", ".join(names) or tr("No changes")
