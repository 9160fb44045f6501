"""A model replays the filters before a Join or an Append."""

import numpy as np
import pandas as pd
import pytest

from flowtool import node, prep
from tests.model.scoring import add_formula, fit_kmeans, get_segments, reload_model, run_filter, to_table
from tests.tables import to_rows

FILTERS = {
    "none": lambda table: table,
    "log": lambda table: add_formula(table, "amount", "log(amount)"),
    "scale": lambda table: run_filter("standardize", table),
    "fill": lambda table: run_filter("replace-missing", add_formula(table, "large", "if(amount > 20, 1, 0)")),
    "project": lambda table: run_filter("pca", table),
    "remove": lambda table: run_filter("remove-columns", add_formula(table, "twice", "2 * amount"), columns=["amount"]),
    "cluster": lambda table: run_filter(
        "remove-columns", fit_kmeans(FILTERS["scale"](table)).data, columns=["cluster"]
    ),
}


def make_side(seed, row_count, name):
    rng = np.random.default_rng(seed)
    amounts = np.where(rng.random(row_count) < 0.1, np.nan, rng.lognormal(3, 1, row_count))
    ids = [f"C{index:03}" for index in rng.permutation(100)[:row_count]]
    return to_table(pd.DataFrame({"customer_id": ids, "amount": amounts, name: rng.normal(50, 9, row_count)}))


def join_tables(left, right, how="left"):
    return node("join", how=how, left_on=["customer_id"])(left=left, right=right).data


@pytest.mark.parametrize("right_filter", FILTERS)
@pytest.mark.parametrize("left_filter", FILTERS)
def test_steps_lead_from_the_raw_join_to_the_join(left_filter, right_filter):
    left, right = make_side(1, 30, "age"), make_side(2, 80, "score")
    joined = join_tables(FILTERS[left_filter](left), FILTERS[right_filter](right), "outer")
    replayed = prep.replay_steps(join_tables(left, right, "outer"), joined.steps)
    assert sorted(replayed.schema.names) == sorted(joined.schema.names)
    for name in joined.schema.names[1:]:
        np.testing.assert_allclose(replayed.cells(name), joined.cells(name), atol=1e-12, err_msg=name)


@pytest.mark.parametrize("names", [("log", "scale"), ("project", "fill"), ("remove", "log")], ids="-".join)
def test_training_rows_keep_their_segments(names, tmp_path):
    left, right = make_side(1, 100, "age"), make_side(2, 80, "score")
    left_filter, right_filter = map(FILTERS.get, names)
    fit = fit_kmeans(join_tables(left_filter(left), right_filter(right)))
    model, is_kept = reload_model(fit.model, tmp_path), np.arange(100) % 2 == 0
    assert get_segments(model.apply(to_table(join_tables(left, right).to_pandas(), 3))) == get_segments(fit.data)
    refiltered = join_tables(left_filter(left.keep(is_kept)), right_filter(right))
    scored = model.apply(refiltered)
    assert get_segments(scored) == fit.data.cells("cluster")[is_kept].tolist()
    assert node("evaluate")(data=scored).scores.sizes == tuple(np.bincount(get_segments(scored)))


def test_join_keeps_original_values_and_cluster_column():
    left, right = make_side(1, 100, "age"), make_side(2, 80, "score")
    restored = prep.restore_original_values(join_tables(FILTERS["scale"](left), FILTERS["scale"](right)))
    assert to_rows(restored) == to_rows(join_tables(left, right))
    joined = join_tables(fit_kmeans(FILTERS["scale"](left)).data, right)
    assert get_segments(joined.get_untransformed_rows()) == get_segments(joined)


def test_right_key_may_be_renamed_or_computed():
    left, right = make_side(1, 100, "age"), make_side(2, 80, "score")
    raw_right = to_table(right.to_pandas().rename(columns={"customer_id": "code"}))
    expected = get_segments(fit_kmeans(join_tables(left, FILTERS["log"](right))).data)
    renamed = run_filter("edit-columns", raw_right, rename={"code": "customer_id"})
    computed = run_filter("remove-columns", add_formula(raw_right, "customer_id", "upper(code)"), columns=["code"])
    for keyed in renamed, computed:
        assert (
            get_segments(fit_kmeans(join_tables(left, FILTERS["log"](keyed))).model.apply(join_tables(left, right)))
            == expected
        )


def test_side_with_a_formula_on_its_clusters_counts_as_raw():
    left = add_formula(fit_kmeans(FILTERS["log"](make_side(1, 100, "age"))).data, "first", 'cluster = "cluster0"')
    joined = join_tables(left, FILTERS["log"](make_side(2, 80, "score")))
    fit = fit_kmeans(joined)
    assert get_segments(fit.model.apply(to_table(joined.get_untransformed_rows().to_pandas()))) == get_segments(
        fit.data
    )


def test_append_keeps_the_steps_that_its_tables_share(tmp_path):
    first, second = make_side(1, 60, "age"), make_side(2, 60, "age")
    corrected = add_formula(to_table(second.to_pandas().eval("amount = amount / 1024")), "amount", "amount * 1024")
    fit = fit_kmeans(node("append")(data=[FILTERS["log"](first), FILTERS["log"](corrected)]).data)
    raw_rows = node("append")(data=[first, second]).data
    assert get_segments(reload_model(fit.model, tmp_path).apply(raw_rows)) == get_segments(fit.data)
