from datetime import date

import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, FlowtoolWarning, node
from tests.model.scoring import RECENCY, add_formula, fit_kmeans, get_segments, reload_model, run_filter, to_table


@pytest.fixture
def fit(shoppers):
    return fit_kmeans(add_formula(to_table(shoppers), "recency", RECENCY), columns=["recency"])


def shift_dates(frame, days):
    return frame.assign(last_purchase=frame["last_purchase"] + pd.Timedelta(days=days))


def get_model_values(model, table, name, **options):
    return model.score(table, prepare=True, **options).table.cells(name).tolist()


@pytest.mark.parametrize("block_count", [1, 3])
@pytest.mark.parametrize("days", [90, -90])
def test_latest_date_comes_from_the_scored_rows(shoppers, fit, tmp_path, days, block_count):
    model, rows = reload_model(fit.model, tmp_path), to_table(shift_dates(shoppers, days), block_count)
    for table in rows, add_formula(rows, "recency", RECENCY):
        result = model.score(table)
        assert get_segments(result.table) == get_segments(fit.data)
        assert len(result.warnings) == (days < 0)
    assert result.table.cells("recency").tolist() == fit.data.cells("recency").tolist()


def test_today_is_the_day_of_scoring(shoppers, tmp_path):
    model = fit_kmeans(add_formula(to_table(shoppers), "recency", "today() - last_purchase")).model
    expected = get_model_values(model, to_table(shoppers), "recency")
    model.steps[0].aggregates["today()"] -= 90 * 86_400_000
    assert get_model_values(reload_model(model, tmp_path), to_table(shoppers), "recency") == expected


def test_other_aggregates_stay_fixed_and_the_output_shows_them(shoppers):
    expression = "income / mean(income) + (last_purchase - min(last_purchase)) / max(frequency)"
    fit = fit_kmeans(add_formula(to_table(shoppers), "score", expression), columns=["score"])
    is_rich = (shoppers["income"] > 50_000).to_numpy()
    result = fit.model.score(add_formula(to_table(shoppers[is_rich]), "score", expression))
    np.testing.assert_array_equal(result.table.cells("score"), fit.data.cells("score")[is_rich])
    assert 'computes column "score" with its own formula' in result.warnings[0]


@pytest.mark.parametrize("row_count", [1, 5, 30, 150])
def test_subset_of_training_rows_keeps_its_recency(shoppers, fit, row_count):
    rows = to_table(shoppers[1 : row_count + 1])
    expected = fit.data.cells("recency")[1 : row_count + 1].tolist()
    for table in rows, add_formula(rows, "recency", RECENCY):
        assert get_model_values(fit.model, table, "recency") == expected


def test_single_later_row_warns_and_as_of_sets_the_date(shoppers, fit):
    row = to_table(shift_dates(shoppers[:1], 10))
    with pytest.warns(FlowtoolWarning, match=r"as of 2025-01-10.*1 row cannot show the current date.*as_of"):
        fit.model.apply(row)
    assert get_model_values(fit.model, row, "recency", as_of=date(2025, 3, 1)) == [50]
    result = node("apply-model", as_of="2025-03-01")(model=fit.model, data=add_formula(row, "other", "1"))
    assert result.notes == ('Column "recency" is computed as of 2025-03-01.',)
    with pytest.raises(FlowtoolError, match=r'as_of\) cannot be "1/3/2025"'):
        fit.model.apply(row, as_of="1/3/2025")


def test_rows_filtered_after_the_formula_keep_its_date(shoppers, fit):
    rows = add_formula(to_table(shift_dates(shoppers, 90)), "recency", RECENCY)
    is_lapsed = rows.cells("recency") > 200
    scored = fit.model.score(rows.keep(is_lapsed)).table
    assert get_segments(scored) == fit.data.cells("cluster")[is_lapsed].tolist()


def test_explicit_formula_replaces_that_of_the_model(shoppers, tmp_path):
    prepared = run_filter("normalize", add_formula(to_table(shoppers), "recency", RECENCY))
    fit = fit_kmeans(prepared, columns=["recency"])
    rows = to_table(shift_dates(shoppers, 90).rename(columns={"last_purchase": "seen"}))
    rows = add_formula(rows, "recency", "date(2025, 4, 30) - seen")
    expected = fit.model.score(to_table(shoppers), as_of=date(2025, 1, 30)).table
    scored = reload_model(fit.model, tmp_path).score(rows).table
    assert get_segments(scored) == get_segments(expected) != get_segments(fit.data)
    assert scored.cells("recency").min() == 30


def test_stale_column_in_the_file_is_replaced(shoppers, fit):
    result = fit.model.score(to_table(shoppers.assign(recency=1.0), 3))
    assert result.table.cells("recency").tolist() == fit.data.cells("recency").tolist()
    assert 'computes column "recency"' in result.warnings[0]


def test_correction_after_a_repeated_step_is_used(shoppers):
    def rename(frame):
        return run_filter("edit-columns", to_table(frame), rename={"income": "pay"})

    fit = fit_kmeans(run_filter("standardize", rename(shoppers)))
    rows = add_formula(rename(shoppers.assign(income=shoppers["income"] / 1024)), "pay", "pay * 1024")
    assert get_segments(fit.model.apply(rows)) == get_segments(fit.data)
