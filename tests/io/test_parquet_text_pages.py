"""The fast path for Parquet text, against Arrow's reader."""

import random
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowtool
from flowtool import FlowtoolError
from flowtool.io.deferred_file import LazilyOpenedFile
from flowtool.io.parquet import read
from flowtool.io.parquet.text_pages import try_read_text_chunk
from tests.tables import assert_tables_equal

SMALL_PAGES = {"dictionary_pagesize_limit": 600, "data_page_size": 300, "write_batch_size": 50}


def generate_texts(row_count, max_run_length=6):
    rng, texts = random.Random(0), []
    while len(texts) < row_count:
        texts += ["".join(rng.choices("ab\0ộ", k=rng.randrange(20)))] * rng.randint(1, max_run_length)
    return texts[:row_count]


def write_texts(path, texts, is_nullable=True, **options):
    schema = pa.schema([pa.field("text", pa.string(), is_nullable)])
    pq.write_table(pa.table({"text": texts}, schema), path, **SMALL_PAGES, **options)
    return pq.read_metadata(path)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("nulls", ["required", "none", "some", "all"])
@pytest.mark.parametrize(
    "options",
    [
        {"compression": "none", "write_page_checksum": True},
        {"compression": "snappy", "version": "1.0"},
        {"compression": "zstd", "use_dictionary": False},
        {"compression": "gzip"},
        {"compression": "brotli", "write_page_checksum": True},
    ],
)
def test_chunk_matches_written_texts(tmp_path, version, nulls, options):
    period = {"some": 7, "all": 1}.get(nulls)
    texts = [None if period and row % period == 0 else text for row, text in enumerate(generate_texts(1000))]
    footer = write_texts(
        path := tmp_path / "t.parquet", texts, nulls != "required", data_page_version=version, **options
    )
    assert try_read_text_chunk(LazilyOpenedFile.from_path(path), footer, 0, 0).to_pylist() == texts


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_damaged_chunk_is_declined_or_matches_arrow(tmp_path, version):
    texts = [None if row % 7 == 0 else "abc"[row % 3] for row in range(30)]
    options = {"compression": "none", "write_statistics": False, "data_page_version": version}
    footer = write_texts(path := tmp_path / "t.parquet", texts, **options)
    content, declined_count = path.read_bytes(), 0
    damages = list(product(range(footer.row_group(0).column(0).total_compressed_size), [1, 2, 16]))
    for offset, bit in damages:
        damaged = bytearray(content)
        damaged[4 + offset] ^= bit
        path.write_bytes(damaged)
        if (chunk := try_read_text_chunk(LazilyOpenedFile.from_path(path), footer, 0, 0)) is None:
            declined_count += 1
        else:
            expected = pq.ParquetFile(pa.BufferReader(damaged)).read()[0].chunk(0).cast(pa.large_string())
            assert chunk.dictionary_decode().equals(expected)
    assert 0 < declined_count < len(damages)


@pytest.mark.parametrize("memory", ["1GB", "1kB"])
@pytest.mark.parametrize("names", ["x", "xy"])
def test_page_of_unknown_type_is_refused(tmp_path, names, memory):
    table = pa.table(dict.fromkeys(names, range(900)))
    pq.write_table(table, path := tmp_path / "t.parquet", use_dictionary=False, data_page_version="1.0", **SMALL_PAGES)
    path.write_bytes(path.read_bytes().replace(b"PAR1\x15\x00", b"PAR1\x15\x02"))  # Arrow skips this page
    with flowtool.configure(memory=memory), pytest.raises(FlowtoolError, match="damaged"):
        flowtool.load(path)


@pytest.mark.parametrize("options", [{}, {"compression": "lz4"}, {"row_group_size": 1400}])
def test_table_matches_general_path(tmp_path, monkeypatch, options):
    columns = {"runs": generate_texts(3000), "number": range(3000), "distinct": generate_texts(3000, 1)}
    columns["sparse"] = [None if row % 3 else f"K{row}" for row in range(3000)]
    columns["few"] = [["b", None, "a"][row % 3] for row in range(3000)]
    columns["declared"] = pa.DictionaryArray.from_arrays(pa.array([2, None, 0] * 1000, pa.int8()), ["c", "unused", "a"])
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet", **SMALL_PAGES, **options)
    monkeypatch.setattr(read, "_MIN_FAST_PATH_DICTIONARY_BYTES", 0)
    monkeypatch.setattr(read, "_SMALL_FILE_ROWS", 0)
    expected = flowtool.load(path, roles=dict.fromkeys(columns, "feature"))
    monkeypatch.setattr(read, "_MIN_FAST_PATH_GROUP_ROWS", 1)
    assert_tables_equal(flowtool.load(path, roles=dict.fromkeys(columns, "feature")), expected)


@pytest.mark.parametrize("has_checksum", [False, True])
def test_damaged_text_is_refused(tmp_path, monkeypatch, has_checksum):
    texts = [f"invoice {row // 5}" for row in range(1000)]
    write_texts(path := tmp_path / "t.parquet", texts, compression="none", write_page_checksum=has_checksum)
    path.write_bytes(path.read_bytes().replace(b"invoice 150", b"invoice 15" + (b"x" if has_checksum else b"\xff")))
    monkeypatch.setattr(read, "_SMALL_FILE_ROWS", 0)
    monkeypatch.setattr(read, "_MIN_FAST_PATH_GROUP_ROWS", 1)
    with pytest.raises(FlowtoolError, match="damaged"):
        flowtool.load(path)


@pytest.mark.parametrize("row_group_size", [5000, 100_000])
@pytest.mark.parametrize(("distinct_count", "expected_type"), [(15_000, "nominal"), (40_000, "string")])
def test_column_type_is_independent_of_row_group_size(tmp_path, row_group_size, distinct_count, expected_type):
    texts = [f"INV-{row % distinct_count}" for row in range(60_000)]
    pq.write_table(pa.table({"invoice": texts}), path := tmp_path / "t.parquet", row_group_size=row_group_size)
    assert flowtool.load(path).schema["invoice"].type == expected_type


@pytest.mark.parametrize("group_index", [0, 1])
def test_invalid_codec_is_refused(tmp_path, monkeypatch, group_index):
    write_texts(path := tmp_path / "t.parquet", generate_texts(200), use_dictionary=False, row_group_size=100)
    content = bytearray(path.read_bytes())
    field = b"text\x15\x02"  # the column's path, and then the codec 1 (Snappy)
    assert content.count(field) == 2
    content[(content.rindex if group_index else content.index)(field) + len(field) - 1] = 0x7E
    path.write_bytes(content)
    monkeypatch.setattr(read, "_MIN_FAST_PATH_GROUP_ROWS", 1)
    with pytest.raises(FlowtoolError, match="damaged"):
        flowtool.load(path)


def test_invalid_level_histogram_is_refused(tmp_path):
    write_texts(path := tmp_path / "t.parquet", ["a", None])
    field = b"\x25\x02\x18\x04text"  # the repetition type 1 (optional), and then the column's name
    assert path.read_bytes().count(field) == 1
    path.write_bytes(path.read_bytes().replace(field, b"\x25\x00\x18\x04text"))
    with pytest.raises(FlowtoolError, match="damaged"):
        flowtool.load(path)
