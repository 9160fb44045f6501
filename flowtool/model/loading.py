"""Load a model of any registered kind from its file."""

import numpy as np

from flowtool import prep
from flowtool.data import Table, make_missing_values
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.base import MODEL_KINDS, Model
from flowtool.model.clustering.model import ClusteringModel  # noqa: F401 (registers the default kind)
from flowtool.model.serialization.model_file import DEFAULT_KIND, MAX_FILE_BYTES, MODEL_FORMAT
from flowtool.model.serialization.tagged_types import find_tagged_class
from flowtool.model.supervised.model import SupervisedModel  # noqa: F401 (registers its kind)
from flowtool.prep.columnwise import require_column_type
from flowtool.utils.files import StrPath, make_absolute
from flowtool.utils.json_validation import prefix_errors, read_json
from flowtool.utils.parallel import get_cancellation_callback


def load_model(path: StrPath) -> Model:
    """Read a model that `Model.save` or a Save Model node wrote."""
    path = make_absolute(path)
    document = read_json(path, MAX_FILE_BYTES)
    with prefix_errors(path.name):
        document = MODEL_FORMAT.upgrade(document)
        with prefix_errors("kind"):
            model_class = find_tagged_class(str(document.get("kind", DEFAULT_KIND)), MODEL_KINDS, document)
        model = model_class.deserialize(document)
        _validate_pipeline(model)
        return model


def _validate_pipeline(model: Model) -> None:
    """Raise FlowtoolError if the inputs, steps and columns are inconsistent, by preprocessing one all-missing row.

    This detects an edited file when it is loaded instead of in the middle of a job.
    """
    error = FlowtoolError(tr('"inputs", "steps" and "columns" are inconsistent. Save the model again.'))
    try:
        for column in (*model.inputs, *model.feature_columns):
            get_cancellation_callback()()
            "".join(column.labels).encode()  # raises for a lone surrogate
            if len(set(column.labels)) < len(column.labels):
                raise error
        empty_row = Table.from_columns(model.inputs, [make_missing_values(column.type, 1) for column in model.inputs])
        with np.errstate(divide="raise"):
            schema = prep.replay_steps(empty_row, model.steps).schema
    except ValueError, IndexError, ArithmeticError:
        raise error from None
    for column in model.feature_columns:
        require_column_type(schema[column.name], column.type)
