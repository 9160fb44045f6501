"""The private labels after which one-hot columns are named."""

from collections.abc import Collection

from flowtool.data import Table
from flowtool.data.redaction import find_private_labels
from flowtool.prep.lineage import find_source_columns
from flowtool.prep.one_hot import OneHotStep
from flowtool.prep.original_value_restoration import restore_original_values


def find_private_indicator_labels(
    table: Table, show_ids: bool = False, column_names: Collection[str] | None = None
) -> dict[str, tuple[str, ...]]:
    """Return the private labels of the columns that the steps of `table` have one-hot encoded, by column name.

    With `column_names`, only the labels on whose indicators those columns depend are returned.
    """
    encoded_labels: dict[str, set[str]] = {}
    for index, step in enumerate(table.steps):
        if isinstance(step, OneHotStep):
            used_names = None if column_names is None else find_source_columns(table.steps[index + 1 :], column_names)
            for name, outputs in step.outputs.items():
                encoded_labels[name] = {
                    label for output, label in outputs.items() if label and (used_names is None or output in used_names)
                }
    if not encoded_labels:
        return {}
    private_labels: dict[str, tuple[str, ...]] = {}
    # Only the restored table has a column that a formula made, and only the raw one has a column that was removed.
    for version in table.get_untransformed_rows(), restore_original_values(table):
        columns = [column for column in version.schema if column.name in encoded_labels]
        for name, labels in find_private_labels(version, columns, show_ids).items():
            merged = dict.fromkeys((*private_labels.get(name, ()), *labels))
            private_labels[name] = tuple(label for label in merged if label in encoded_labels[name])
    return {name: labels for name, labels in private_labels.items() if labels}
