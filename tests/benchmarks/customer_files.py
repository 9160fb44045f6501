"""CSV files of customers in three shapes. They share the columns that `node_flows` names."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

SPARSE_COLUMN_COUNT = 100


def draw_labels(rng, template, label_count, row_count, missing_fraction=0.02):
    """Return labels whose frequencies are skewed, so that many are rare."""
    indices = (rng.random(row_count) ** 3 * label_count).astype(np.int32)
    labels = pa.array([template.format(number) for number in range(label_count)])
    return labels.take(pa.array(indices, mask=rng.random(row_count) < missing_fraction))


def generate_common_columns(rng, row_count):
    group = rng.integers(4, size=row_count)
    age = (25 + 11 * group + rng.normal(0, 5, row_count)).round()
    income = np.exp(9.5 + 0.4 * (group % 3) + rng.normal(0, 0.3, row_count)).round(2)
    responded = (age - 41) / 12 + np.log(income) - 9.8 + rng.normal(size=row_count) > 0
    return {
        "id": pc.binary_join_element_wise("C", pa.array(rng.permutation(row_count) + 10**6).cast(pa.string()), ""),
        "age": age,
        "income": pa.array(income, mask=rng.random(row_count) < 0.03),
        "region": draw_labels(rng, "Region {}", 5, row_count, 0),
        "branch": draw_labels(rng, "Branch {}", max(20, row_count // 200), row_count),
        "joined": np.datetime64("2021-01-01") + rng.integers(1400, size=row_count),
        "response": pa.array(["no", "yes"]).take(responded.astype(np.int8)),
    }


def generate_long_labels(rng, row_count):
    templates = {
        "product": ("Bộ nồi inox ba đáy cao cấp, dùng cho bếp từ, bảo hành 24 tháng, mẫu {}", row_count // 20),
        "employer": ("Công ty trách nhiệm hữu hạn thương mại và dịch vụ tổng hợp số {}", row_count // 5),
        "ward": ("Phường {}, Quận Bình Thạnh, Thành phố Hồ Chí Minh, Việt Nam", 300),
        "occupation": ("Professional, scientific and technical activities, not elsewhere classified, group {}", 40),
        "campaign": ("newsletter / returning customers / spring collection / variant {}", 12),
    }
    return {name: draw_labels(rng, template, count, row_count) for name, (template, count) in templates.items()}


def generate_sparse_columns(rng, row_count):
    """Return numeric and nominal columns that are 90% missing."""
    return {
        f"answer_{index}": pa.array(rng.gamma(2, 20, row_count).round(1), mask=rng.random(row_count) < 0.9)
        if index % 4
        else draw_labels(rng, "option {}", 6, row_count, 0.9)
        for index in range(SPARSE_COLUMN_COUNT)
    }


def generate_formatted_columns(rng, row_count):
    """Return dates and amounts as people type them."""

    def format_times(pattern):
        return pc.strftime(np.datetime64("2022-01-01T00:00:00") + rng.integers(9 * 10**7, size=row_count), pattern)

    amounts = np.exp(rng.normal(7, 1, row_count)).tolist()
    return {
        "last_order": format_times("%d/%m/%Y %H:%M"),
        "renewal": format_times("%b %d, %Y"),
        "balance": [f"${amount:,.2f}" for amount in amounts],
        "spending": [f"{round(amount) * 1000:,} ₫".replace(",", ".") for amount in reversed(amounts)],
        "discount": draw_labels(rng, "{}%", 40, row_count),
    }


SHAPES = {"labels": generate_long_labels, "sparse": generate_sparse_columns, "formatted": generate_formatted_columns}


def write_customer_file(path, shape, row_count):
    rng = np.random.default_rng(row_count)
    csv.write_csv(pa.table(generate_common_columns(rng, row_count) | SHAPES[shape](rng, row_count)), path)
