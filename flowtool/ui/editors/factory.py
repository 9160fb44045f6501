"""Create the editor that matches a parameter's declaration."""

from flowtool.engine import (
    Aggregate,
    Columns,
    ColumnWeights,
    Condition,
    ConditionText,
    Database,
    File,
    FormulaText,
    GridRow,
    Parameter,
)
from flowtool.ui.editors.aggregates import AggregateListEditor
from flowtool.ui.editors.base import ParameterEditor
from flowtool.ui.editors.column_list import ColumnListEditor
from flowtool.ui.editors.column_weights import ColumnWeightsEditor
from flowtool.ui.editors.conditions import ConditionListEditor
from flowtool.ui.editors.database import ConnectionEditor
from flowtool.ui.editors.formula import FormulaEditor
from flowtool.ui.editors.grid import GridEditor
from flowtool.ui.editors.simple import (
    BooleanEditor,
    ChoiceEditor,
    FilePathEditor,
    FloatOrKeywordEditor,
    IntegerEditor,
    IntegerOrKeywordEditor,
    TextEditor,
)


def create_editor(parameter: Parameter) -> ParameterEditor:
    names = parameter.names
    if parameter.type in (FormulaText, ConditionText):
        return FormulaEditor(parameter)
    if parameter.type in (Condition, Aggregate):
        return ConditionListEditor(parameter) if parameter.type is Condition else AggregateListEditor(parameter)
    if parameter.type == GridRow:
        return GridEditor(parameter)
    if isinstance(names, Database):
        return ConnectionEditor(parameter, names)
    if isinstance(names, File):
        return FilePathEditor(parameter, names)
    if isinstance(names, ColumnWeights):
        return ColumnWeightsEditor(parameter)
    if parameter.many:
        return ColumnListEditor(parameter, names) if isinstance(names, Columns) else TextEditor(parameter)
    if parameter.type is int and parameter.options:
        return IntegerOrKeywordEditor(parameter)
    if parameter.type is float and parameter.options:
        return FloatOrKeywordEditor(parameter)
    if names or parameter.choices or parameter.options:
        return ChoiceEditor(parameter)
    if parameter.optional or parameter.type not in (bool, int):
        return TextEditor(parameter)
    return BooleanEditor(parameter) if parameter.type is bool else IntegerEditor(parameter)
