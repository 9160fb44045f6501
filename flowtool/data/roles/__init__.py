"""Column roles: which columns identify or contact a person, and which numbers are codes.

`rules.py` has one rule for each kind of column. The rules read the vocabulary in `names.py` and the value
patterns in `column_sample.py`.
"""

from flowtool.data.roles.column_sample import get_leading_cells
from flowtool.data.roles.distinct_text import MAX_LABELS, MIN_RELIABLE_ROWS, is_nearly_unique_by_sampling
from flowtool.data.roles.inference import (
    assign_roles,
    classify_id_columns,
    find_category_code_columns,
    get_role_after_cast,
    infer_roles,
    list_id_columns,
)
from flowtool.data.roles.names import is_id_name, is_unambiguous_id_name, normalize_to_ascii_words
from flowtool.data.roles.rules import IdKind

__all__ = [
    "MAX_LABELS",
    "MIN_RELIABLE_ROWS",
    "IdKind",
    "assign_roles",
    "classify_id_columns",
    "find_category_code_columns",
    "get_leading_cells",
    "get_role_after_cast",
    "infer_roles",
    "is_id_name",
    "is_nearly_unique_by_sampling",
    "is_unambiguous_id_name",
    "list_id_columns",
    "normalize_to_ascii_words",
]
