"""Reference results recorded from Weka 3.9.7: the public cases in ../shared, and the synthetic ones in `cases`.

A case is a JSON file with `id`, `data`, `class_column`, `algorithm`, `weka_options` and `expected`. The data file of a
synthetic case is beside it.
"""

import json
import warnings
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import flowtool
from flowtool.errors import FlowtoolWarning
from tests.conftest import SHARED_DIRECTORY

SYNTHETIC_DIRECTORY = Path(__file__).with_name("cases")
_PUBLIC_DIRECTORY = SHARED_DIRECTORY / "weka" / "supervised"
_NODE_TYPES = {"j48": "decision-tree", "logistic": "logistic-regression"}
_DATA_DIRECTORIES = SYNTHETIC_DIRECTORY, _PUBLIC_DIRECTORY / "data", SHARED_DIRECTORY / "weka" / "data"


@dataclass(frozen=True)
class WekaCase:
    id: str
    data: str
    class_column: str | None
    algorithm: str
    weka_options: str
    expected: dict
    method: str = ""
    tie_sensitive: bool = False

    def load_table(self):
        """Load the data with Weka's roles: every column but the class is a feature."""
        return _load_table(self.data, self.class_column)

    def create_node(self):
        return flowtool.node(self.algorithm, weka_options=self.weka_options)

    def fit(self):
        with warnings.catch_warnings(action="ignore", category=FlowtoolWarning):
            return self.create_node()(data=self.load_table())


@cache
def _load_table(file_name, class_column):
    path = next(path for directory in _DATA_DIRECTORIES if (path := directory / file_name).exists())
    roles = {name: "class" if name == class_column else "feature" for name in flowtool.load(path).schema.names}
    return flowtool.load(path, roles=roles)


@cache
def _load_all_cases():
    paths = sorted([*(_PUBLIC_DIRECTORY / "cases").glob("*.json"), *SYNTHETIC_DIRECTORY.glob("*.json")])
    cases = [WekaCase(**json.loads(path.read_text(encoding="utf-8"))) for path in paths]
    return [replace(case, algorithm=_NODE_TYPES.get(case.algorithm, case.algorithm)) for case in cases]


def load_cases(*algorithms):
    """Return the cases of the node types `algorithms`, or all cases if none is given."""
    node_types = [_NODE_TYPES.get(name, name) for name in algorithms]
    return [case for case in _load_all_cases() if not node_types or case.algorithm in node_types]


def parametrize_cases(*algorithms):
    """Return a decorator that runs a test once for each `case` of `algorithms`."""
    return pytest.mark.parametrize("case", load_cases(*algorithms), ids=lambda case: case.id)


def assert_predictions_match(case, result):
    """Compare the `prediction` column of a learner's `result` with Weka's predictions for the training rows."""
    np.testing.assert_allclose(result.data.cells("prediction"), case.expected["predictions"], rtol=1e-6, atol=1e-6)
