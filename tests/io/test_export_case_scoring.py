"""The export cases in which a model is trained on `data.*` and applied to `new.csv`, in memory and in blocks."""

from pathlib import Path

import pytest

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, node
from flowtool.store import configure

CASES = Path(__file__).parent / "export_cases"


def list_segments(table):
    return [code for codes in table.map(lambda block: block.cells["cluster"].tolist()) for code in codes]


@pytest.fixture(params=["memory", "blocks"])
def train_and_load(request, tmp_path):
    """A function that returns a case's training segments, its model as loaded from a file, and its new rows."""

    def run_case(case):
        (path,) = (CASES / case).glob("data.*")
        fit = node("kmeans", k=4)(data=flowtool.load(path))
        fit.model.save(tmp_path / "model.json")
        new_rows = flowtool.load(CASES / case / "new.csv")
        assert new_rows.is_out_of_core == (request.param == "blocks")
        return list_segments(fit.data), flowtool.load_model(tmp_path / "model.json"), new_rows

    with configure(memory="1GB" if request.param == "memory" else "1kB"):
        yield run_case


@pytest.mark.parametrize("case", ["apply_percent", "apply_true_for_1", "apply_t_for_true", "apply_double_space"])
def test_reformatted_rows_keep_their_segments(train_and_load, case):
    expected_segments, model, new_rows = train_and_load(case)
    assert list_segments(model.apply(new_rows)) == expected_segments


@pytest.mark.parametrize(
    ("case", "cause"), [("apply_other_units", "seems to be in another unit"), ("apply_mostly_empty", "is empty in 97%")]
)
def test_mismatched_rows_are_refused_unless_allowed(train_and_load, case, cause):
    _, model, new_rows = train_and_load(case)
    with pytest.raises(FlowtoolError, match=f'"income" {cause}.*allow_mismatch') as error:
        model.apply(new_rows)
    (fix,) = error.value.fixes
    with pytest.warns(FlowtoolWarning) as warnings:
        assert len(node("apply-model", **fix.params)(model=model, data=new_rows).data) == 300
    assert cause in str(warnings[0].message)
