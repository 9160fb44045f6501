"""The temporary files of the disk backend: descriptor usage and space reuse."""

import gc
import gzip
import os

import numpy as np
import pytest

import flowtool
from flowtool import store
from flowtool.store import disk_backend
from flowtool.utils.parallel import ignore_progress


@pytest.fixture
def descriptor_limit():
    """Lower the file descriptor limit to 256, the macOS default."""
    if os.name == "nt":  # has no RLIMIT_NOFILE
        yield
        return
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def single_file(monkeypatch):
    monkeypatch.setattr(disk_backend, "_open_files", type(disk_backend._open_files)())
    monkeypatch.setattr(disk_backend, "_MAX_FILE_COUNT", 1)


def spill_array(value, length=50_000):
    return store.spill_to_disk(lambda length: np.full(length, value), [length], ignore_progress)


def get_file_size():
    gc.collect()
    [file] = disk_backend._open_files.values()
    return os.fstat(file._file.fileno()).st_size


@pytest.mark.usefixtures("descriptor_limit")
@pytest.mark.parametrize(
    ("extension", "header"), [("csv", "day,n\n"), ("arff", "@attribute day real\n@attribute n real\n@data\n")]
)
def test_gzip_file_count_can_exceed_descriptor_limit(tmp_path, extension, header):
    for day in range(270):
        content = header + "".join(f"{day},{row}\n" for row in range(20))
        (tmp_path / f"{day}.{extension}.gz").write_bytes(gzip.compress(content.encode()))
    with store.configure(memory="100kB"):
        table = flowtool.load(tmp_path)
    assert table.is_out_of_core
    assert np.array_equal(table.cells("day"), np.arange(270).repeat(20))


@pytest.mark.usefixtures("descriptor_limit")
def test_filter_count_can_exceed_descriptor_limit():
    blocks = store.spill_to_disk(lambda value: [np.full(10, value)], [0], ignore_progress)
    for _ in range(300):
        blocks = store.derived(lambda columns: [*columns, columns[-1] + 1], blocks)
    assert [column[0] for column in blocks[0]] == list(range(301))


@pytest.mark.usefixtures("single_file")
def test_released_space_is_reused_and_returned():
    arrays = {value: spill_array(value) for value in range(4)}
    initial_size = get_file_size()
    del arrays[1], arrays[2]
    gc.collect()
    arrays[4] = spill_array(4, 100_000)
    assert get_file_size() == initial_size
    assert [store.each(lambda array: set(array.tolist()), stored) for stored in arrays.values()] == [
        [{0}],
        [{3}],
        [{4}],
    ]
    del arrays[3], arrays[4]
    assert get_file_size() < initial_size / 3
    arrays.clear()
    gc.collect()
    assert not disk_backend._open_files


@pytest.mark.usefixtures("single_file")
def test_mapped_array_outlives_its_block():
    first, mapped_arrays = spill_array(0), []
    store.each(mapped_arrays.append, spill_array(1))
    gc.collect()
    second = spill_array(2)
    assert [set(array.tolist()) for array in (first[0], mapped_arrays[0], second[0])] == [{0}, {1}, {2}]


@pytest.mark.usefixtures("single_file")
def test_mapping_does_not_misdirect_concurrent_writes(monkeypatch):
    class SeekingMapping(disk_backend._MemoryMap):
        """Seeks to 0, as `mmap.mmap` does on Windows."""

        def __init__(self, descriptor, *args, **kwargs):
            os.lseek(descriptor, 0, os.SEEK_SET)

    if os.name != "nt":
        monkeypatch.setattr(disk_backend, "_MemoryMap", SeekingMapping)
        monkeypatch.setattr(disk_backend, "_MMAP_RESETS_POSITION", True)
    monkeypatch.setenv("FLOWTOOL_THREADS", "4")
    blocks = store.spill_to_disk(lambda value: list(np.full((50, 10), value)), range(300), ignore_progress)
    incremented_blocks = store.derived(lambda columns: [column + 1 for column in columns], blocks)
    assert [np.unique(block).tolist() for block in blocks] == [[value] for value in range(300)]
    assert [np.unique(block).tolist() for block in incremented_blocks] == [[value + 1] for value in range(300)]
