"""The formula language: parser and vectorized evaluation."""

lazy from flowtool.expression.compiled_formula import CompiledFormula, check_formula
lazy from flowtool.expression.functions import FUNCTIONS_BY_CATEGORY
lazy from flowtool.expression.tokenizer import FormulaError, quote_column_name, quote_string_literal
lazy from flowtool.expression.values import Value, ValueType

__all__ = [
    "FUNCTIONS_BY_CATEGORY",
    "CompiledFormula",
    "FormulaError",
    "Value",
    "ValueType",
    "check_formula",
    "quote_column_name",
    "quote_string_literal",
]
