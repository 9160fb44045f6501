"""Labels that stay an Arrow array must behave as the tuple that they replace."""

import pickle

import pytest

import flowtool
from flowtool import node
from flowtool.data import arrow
from tests.tables import assert_tables_equal

LABELS = ("b", "Hà Nội", "", "a")


def test_lazy_strings_behave_as_tuple():
    labels = arrow.LazyStrings(arrow.from_strings(["skipped", *LABELS])[1:])
    for key in 0, -1, slice(2), slice(-3, 9), slice(3, 1), slice(None, None, -1):
        assert labels[key] == LABELS[key]
    assert (len(labels), tuple(labels), labels.index("a"), "b" in labels) == (4, LABELS, 3, True)
    assert (labels + LABELS[:1], LABELS[:1] + labels, labels + labels) == ((*LABELS, "b"), ("b", *LABELS), 2 * LABELS)
    assert (hash(labels), repr(labels)) == (hash(LABELS), repr(LABELS))
    assert LABELS == labels == pickle.loads(pickle.dumps(labels))
    for other in LABELS[::-1], list(LABELS), arrow.LazyStrings(arrow.from_strings(LABELS[::-1])):
        assert labels != other


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_loading_creates_no_python_strings_for_ids(tmp_path, extension):
    rows = "".join(f"K{index // 3},{index % 7}\n" for index in range(33_000))
    (tmp_path / "source.csv").write_text("id,amount\n" + rows)
    source = flowtool.load(tmp_path / "source.csv")
    flowtool.save(source, path := tmp_path / f"saved.{extension}")
    table = flowtool.load(path)
    assert "_strings" not in vars(table.schema["id"].labels)
    assert table.schema["id"].labels == tuple(f"K{index}" for index in range(11_000))
    assert_tables_equal(table, source)


def test_model_file_stores_lazy_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(arrow, "_MIN_LAZY_STRINGS", 1)
    (tmp_path / "source.csv").write_text("town,answer\n" + "Ely,yes\nHuế,no\n" * 10)
    model = node("naive-bayes", class_column="answer")(data=flowtool.load(tmp_path / "source.csv")).model
    assert isinstance(model.feature_columns[0].labels, arrow.LazyStrings)
    model.save(path := tmp_path / "model.json")
    assert flowtool.load_model(path).feature_columns[0].labels == ("Ely", "Huế")
