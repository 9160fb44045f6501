"""Loaders for the reference results of Weka 3.9.7."""

import json

import pytest

import flowtool
from tests.conftest import SHARED_DIRECTORY

WEKA_DIRECTORY = SHARED_DIRECTORY / "weka"


def select_cases(predicate):
    """Parametrize a test by each `case` that satisfies `predicate`.

    If the reference directory is missing there is one entry, which the `shared` fixture skips.
    """
    all_cases = [json.loads(path.read_bytes()) for path in sorted(WEKA_DIRECTORY.glob("cases/*.json"))]
    selected = [pytest.param(case, id=case["id"]) for case in all_cases if predicate(case)]
    return pytest.mark.parametrize("case", selected if all_cases else [None])


def load_case_table(case, file_key="data"):
    table = flowtool.load(WEKA_DIRECTORY / "data" / case[file_key])
    table = flowtool.node("remove-columns", columns=case["ignore_columns"] or [])(data=table).data
    if case["make_nominal"]:
        table = flowtool.node("numeric-to-nominal", columns=case["make_nominal"])(data=table).data
    return table


def get_kmeans_params(case):
    options = case["options"]
    return {
        "method": "classic",
        "columns": case["expected"]["columns"],
        "start": options["init"].replace("_", "-"),
        "scale": "range" if options["normalize"] else "none",
        **{name: options[name] for name in ("k", "seed", "distance", "max_iterations", "replace_missing")},
    }
