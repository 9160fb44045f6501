import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from flowtool import Table
from flowtool.data import Column, ColumnType
from flowtool.model import FeatureEncoder
from flowtool.model.encoding.sampling import SAMPLE_ROW_COUNT, sample_distinct_rows
from flowtool.utils.parallel import ignore_progress
from tests.tables import make_table, to_approx_rows, to_rows


def fit_encoder(table, **options):
    return FeatureEncoder.fit(table, list(table.schema), **{"scale": "balanced"} | options)


def encode_scaled(encoder, table):
    return encoder.space.scale_values(np.concatenate(encoder.encode(table).blocks))


def get_variances(table, **options):
    return dict(zip(table.schema.names, fit_encoder(table, **options).variances, strict=True))


def make_frame(row_count):
    rng = np.random.default_rng(row_count)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 70, row_count).astype(float),
            "spend": (rng.lognormal(5, 2, row_count) * (rng.random(row_count) < 0.7)).round(2),
            "online": (rng.random(row_count) < 0.3).astype(float),
            "region": pd.Categorical(rng.choice(list("NESW"), row_count)),
            "city": pd.Categorical([f"city{index}" for index in rng.zipf(1.3, row_count) % 90]),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.03)


def test_regular_numbers_keep_their_z_scores():
    values = np.random.default_rng(0).uniform(20, 60, (500, 2))
    table = make_table(x=values[:, 0], y=values[:, 1])
    expected = (values - values.mean(axis=0)) / values.std(axis=0)
    np.testing.assert_allclose(encode_scaled(fit_encoder(table), table), expected, atol=1e-12)


@pytest.mark.parametrize("outliers", [[1e7], [999_999] * 25, [-1e140, 1e140]], ids=["one", "sentinel", "huge"])
def test_outliers_do_not_flatten_a_column(outliers):
    values = np.append(np.linspace(20, 60, 500), outliers)
    table = make_table(x=values)
    encoded = encode_scaled(fit_encoder(table), table)[:, 0]
    assert (encoded.mean(), encoded.var()) == pytest.approx((0, 1))
    assert encoded[:500].std() > 0.5
    assert (np.sign(np.diff(encoded)) == np.sign(np.diff(values))).all()


def test_distances_do_not_depend_on_units():
    frame = make_frame(700)
    tables = Table.from_pandas(frame), Table.from_pandas(frame.assign(spend=frame.spend * 1e-9, age=frame.age + 1e6))
    np.testing.assert_allclose(*(encode_scaled(fit_encoder(table), table) for table in tables), atol=1e-8)


@pytest.mark.parametrize("row_count", [300, 4200, 40_000])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_encoder_is_independent_of_row_order_and_blocks(row_count, is_weighted):
    rng = np.random.default_rng(1)
    table = Table.from_pandas(make_frame(row_count), weights=rng.random(row_count) if is_weighted else None)
    encoder = fit_encoder(table)
    assert fit_encoder(table.take(rng.permutation(row_count))) == encoder
    assert fit_encoder(table.split_into_blocks(7)) == encoder


def test_coordinates_are_independent_of_label_order():
    frame = make_frame(9000)
    reordered = frame.assign(city=frame.city.cat.reorder_categories(frame.city.cat.categories[::-1]))
    tables = Table.from_pandas(frame), Table.from_pandas(reordered)
    np.testing.assert_array_equal(*(encode_scaled(fit_encoder(table), table) for table in tables))


@pytest.mark.parametrize("row_count", [12, 2500, 20_000])
def test_weights_equal_copies(row_count):
    frame, counts = make_frame(row_count), np.random.default_rng(2).integers(0, 4, row_count)
    weighted = Table.from_pandas(frame, weights=counts.astype(float))
    copies = weighted.take(np.arange(row_count).repeat(counts))
    copies = replace(copies, blocks=(replace(copies.whole(), weights=None),))
    np.testing.assert_array_equal(*(encode_scaled(fit_encoder(table), weighted) for table in (weighted, copies)))


def test_sample_is_bounded_and_keeps_the_weight_of_a_frequent_row():
    table = make_table(x=np.append(np.zeros(30_000), np.arange(1.0, 70_001)))
    sample = sample_distinct_rows(table, list(table.schema), ignore_progress).table
    values, weights = sample.cells("x"), sample.weights
    assert len(sample) <= SAMPLE_ROW_COUNT
    assert weights[values == 0].tolist() == [30_000]
    assert weights.sum() == pytest.approx(100_000, rel=1e-3)
    assert values[values > 0].mean() == pytest.approx(35_000, rel=0.03)


def test_values_that_the_sample_misses_are_counted():
    row_count = 300_000
    flag, count, sparse = np.zeros(row_count), np.arange(row_count) % 2.0, np.full(row_count, np.nan)
    flag[5], count[7], sparse[:4] = 1, 0.5, (1, 2, 3, 9)
    table = make_table(x=np.arange(float(row_count)), flag=flag, count=count, sparse=sparse)
    sample = sample_distinct_rows(table, list(table.schema), ignore_progress).table
    assert not sample.cells("flag").any()
    assert 0.5 not in sample.cells("count")
    encoder = fit_encoder(table)
    assert [transform.is_flag for transform in encoder.transforms] == [False, True, False, False]
    assert (np.diff(encode_scaled(encoder, table)[:4, 3]) > 0).all()


def test_flag_and_two_labels_have_the_same_weight():
    flags = np.arange(100) % 2
    assert get_variances(make_table(flag=flags * 5.0)) == {"flag": pytest.approx(0.62)}
    assert get_variances(make_table(label=pd.Categorical(np.where(flags, "y", "n")))) == {"label": pytest.approx(0.62)}
    assert get_variances(make_table(rare=np.arange(100) // 99 * 1.0)) == {"rare": pytest.approx(4.96 * 0.01 * 0.99)}


def test_duplicate_columns_share_one_weight():
    labels, x = pd.Categorical(list("abc") * 40), np.arange(120.0) // 3
    single = get_variances(make_table(label=labels, x=x))
    doubled = get_variances(make_table(label=labels, copy=labels.rename_categories(list("zyx")), x=x, x_copy=x))
    assert doubled == pytest.approx({"label": single["label"] / 2, "copy": single["label"] / 2, "x": 1, "x_copy": 1})


def test_unseen_labels_and_flag_values():
    training = make_table(
        flag=[0.0, 1, 0, 1, 0, 0], two=pd.Categorical(list("nnnyny")), three=pd.Categorical(list("aabbca"))
    )
    new_rows = make_table(flag=[2.0, -1], two=pd.Categorical(["maybe", "y"]), three=pd.Categorical(["z", "c"]))
    encoder = fit_encoder(training)
    assert encoder.source_indices.tolist() == [0, 1, 2, 2, 2]
    expected = [[1 + np.log(2), 0.5, 0, 0, 0], [-np.log(2), 1, 0, 0, 1]]
    np.testing.assert_allclose(encoder.encode(new_rows).blocks[0], expected)


def test_missing_and_infinite_values():
    training = make_table(x=[1.0, 2, 4, 90], flag=[1.0, 1, 1, 0], label=pd.Categorical(list("abbc")))
    new_rows = make_table(x=[np.nan, np.inf], flag=[np.nan, -np.inf], label=pd.Categorical([None, None], ["a"]))
    np.testing.assert_allclose(fit_encoder(training).encode(new_rows).blocks[0], [[0, 1, 1, 0, 0]] * 2, atol=1e-12)
    unfilled = fit_encoder(training, replace_missing=False)
    (rows,) = unfilled.encode(new_rows).blocks
    np.testing.assert_array_equal(rows, [[np.nan, np.nan, np.nan, np.nan, 0]] * 2)
    assert unfilled.decode_row(rows[0]) == [None] * 3


def test_coordinate_count_is_bounded_for_many_labels():
    labels = tuple(f"id{index}" for index in range(50_000))
    table = Table.from_columns([Column("id", ColumnType.NOMINAL, labels)], [np.arange(50_000, dtype=np.int32)])
    (rows,) = fit_encoder(table).encode(table).blocks
    assert rows.shape == (50_000, 33)
    assert len(np.unique(rows[:, -1])) == 50_000 - 32 + 1


def test_decoding_inverts_encoding():
    table = Table.from_pandas(make_frame(800))
    encoder = pickle.loads(pickle.dumps(fit_encoder(table, replace_missing=False)))
    decoded = encoder.decode_table(encoder.encode(table).blocks[0])
    assert to_rows(decoded) == to_approx_rows(to_rows(table), rel=1e-11)
    np.testing.assert_array_equal(decoded.cells("age"), table.cells("age"))


def test_each_column_of_a_wide_table_is_fitted_as_if_alone():
    values = np.random.default_rng(3).lognormal(size=(300, 700)).round(1)
    values[::7, ::3] = np.nan
    table = Table.from_pandas(pd.DataFrame(values).add_prefix("x"))
    encoded = encode_scaled(fit_encoder(table), table)
    for j in 0, 217, 218, 699:
        column_table = make_table(x=values[:, j])
        expected = encode_scaled(fit_encoder(column_table), make_table(x=values[:, j]))[:, 0]
        np.testing.assert_allclose(encoded[:, j], expected, atol=1e-9)


@pytest.mark.parametrize(
    "values",
    [
        [1.0],
        [np.nan, 3],
        [0, 1e-310, 2e-310],
        [0, 1e-200, 2e-200, 3e-200, 1e150],
        [1e16, 1e16 + 2, 1e16 + 4, 1e16 + 6],
        [-1e150, 0, 1e150],
        [0] * 500 + [-1, 1],
        [0, 5e-324] * 300 + [1],
    ],
)
def test_degenerate_columns_have_finite_monotone_coordinates(values):
    table = make_table(x=np.array(values, float), empty=np.nan, label=pd.Categorical(["a"] * len(values)))
    encoded = encode_scaled(fit_encoder(table), table)
    assert np.isfinite(encoded).all()
    assert (np.diff(encoded[np.argsort(values), 0]) >= 0).all()
    assert not encoded[:, 1:].any()


def test_describe_columns_gives_encodings_and_variance_fractions():
    table = Table.from_pandas(make_frame(600).assign(constant=1.0))
    encoder = fit_encoder(table, column_weights={"age": 2, "online": 0})
    descriptions = encoder.describe_columns()
    assert [(description.name, description.text, description.weight) for description in descriptions] == [
        ("age", "Standardized partly by rank", 2),
        ("spend", "Standardized mostly by rank, because of skew, outliers or ties", 1),
        ("online", "Ignored: its weight is 0", 0),
        ("region", "Label proportions", 1),
        ("city", "Proportions of the 32 most frequent labels", 1),
        ("constant", "Ignored: constant", 1),
    ]
    variances = np.bincount(encoder.source_indices, encode_scaled(encoder, table).var(axis=0))
    assert [description.influence for description in descriptions] == pytest.approx(variances / variances.sum())
