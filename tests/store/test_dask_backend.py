"""The same flow gives the same result on a Dask cluster, also when a worker is lost."""

import json
import logging
import socket
import subprocess
import sys
import time

import pytest

import flowtool
from flowtool import FlowtoolError, language
from flowtool.engine import Cancelled
from flowtool.store import dask_backend
from tests.store.dask_cluster import DaskCluster
from tests.store.flows import PREPROCESSING_FLOW, assert_results_equal, run_nodes
from tests.store.test_blocks import CLASSIC_PARAMS, FLOWS

MULTI_BLOCK_BUDGET = "1500kB"


@pytest.mark.parametrize("name", ["prepared", "kmeans++", "retyped"])
def test_flow_result_on_workers_matches_in_memory(bank_csv_path, dask_cluster, name):
    actual = run_nodes(bank_csv_path, FLOWS[name], scheduler=dask_cluster.address, memory=MULTI_BLOCK_BUDGET)
    assert actual[0].data.is_out_of_core
    assert_results_equal(actual, run_nodes(bank_csv_path, FLOWS[name]))


def test_balanced_encoder_is_identical_on_every_backend(bank_csv_path, dask_cluster):
    flow = [("kmeans", {"k": 4, "distances": True})]
    expected = run_nodes(bank_csv_path, flow)
    for options in {"memory": "500kB"}, {"scheduler": dask_cluster.address, "memory": MULTI_BLOCK_BUDGET}:
        actual = run_nodes(bank_csv_path, flow, **options)
        assert actual[0].model.encoder == expected[0].model.encoder
        assert_results_equal(actual, expected)


def test_medians_are_exact_on_workers(bank_csv_path, dask_cluster):
    flow = [("kmeans", CLASSIC_PARAMS | {"distance": "manhattan", "max_iterations": 2})]
    assert_results_equal(run_nodes(bank_csv_path, flow, scheduler=dask_cluster.address), run_nodes(bank_csv_path, flow))


@pytest.mark.parametrize("name", ["t.arff", "t.parquet"])
def test_workers_read_and_write_arff_and_parquet(bank_csv_path, dask_cluster, tmp_path, name):
    flowtool.save(table := flowtool.load(bank_csv_path), tmp_path / name)
    flowtool.configure(scheduler=dask_cluster.address)
    reloaded = flowtool.load(tmp_path / name)
    assert reloaded.is_out_of_core
    flowtool.save(reloaded, tmp_path / f"again-{name}")
    flowtool.configure(scheduler="")
    assert flowtool.load(tmp_path / f"again-{name}").to_pandas().equals(table.to_pandas())


def test_cli_scheduler_option_uses_workers(bank_csv_path, dask_cluster, tmp_path):
    def run_cluster_command(name, *options):
        command = (
            "-m",
            "flowtool",
            "cluster",
            bank_csv_path,
            "-k",
            "5",
            "--weka",
            "--json",
            "-o",
            tmp_path / name,
            *options,
        )
        process = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
        return json.loads(process.stdout)["sse"], (tmp_path / name).read_bytes(), process.stderr

    on_disk, on_workers = (
        run_cluster_command("a.csv", "--memory", "1MB"),
        run_cluster_command("b.csv", "--scheduler", dask_cluster.address),
    )
    assert on_workers[0] == pytest.approx(on_disk[0], rel=1e-9)
    assert on_workers[1] == on_disk[1]
    assert "on disk" in on_disk[2]
    assert "on the Dask workers" in on_workers[2]


def test_cancellation_releases_worker_memory(bank_csv_path, dask_cluster):
    def cancel(fraction=None, text=""):
        if text.startswith("Iteration 2"):
            raise Cancelled

    def get_worker_keys():
        return {key for keys in dask_cluster.client.has_what().values() for key in keys}

    initial_keys = get_worker_keys()
    try:
        run_nodes(bank_csv_path, [("kmeans", CLASSIC_PARAMS)], cancel, scheduler=dask_cluster.address)
    except Cancelled:
        assert get_worker_keys() - initial_keys
    else:
        pytest.fail("It was not stopped.")
    deadline = time.monotonic() + 30
    while get_worker_keys() - initial_keys:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_file_missing_on_workers_is_reported(bank_csv_path, dask_cluster, tmp_path):
    path = tmp_path / "bank.csv"
    path.write_bytes(bank_csv_path.read_bytes())

    def delete_file(fraction=None, text=""):
        path.unlink(missing_ok=True)

    with pytest.MonkeyPatch.context() as patch:
        # Delete the file after this process has planned the read, so that only the workers fail to find it.
        patch.setattr("flowtool.io.csv.partitioned_read.require_same_columns", lambda *_: delete_file())
        patch.setattr("flowtool.utils.files.get_file_change_token", lambda _: ())
        flowtool.configure(scheduler=dask_cluster.address)
        with pytest.raises(FlowtoolError, match=r"bank.csv: .*every worker must see it under this same path"):
            flowtool.load(path)


def test_unreachable_scheduler_is_reported(bank_csv_path, monkeypatch):
    monkeypatch.setattr("flowtool.store.dask_backend.CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
    flowtool.configure(scheduler=address)
    with pytest.raises(FlowtoolError, match=f'No Dask scheduler answers at "{address}"'):
        flowtool.load(bank_csv_path)


def test_missing_dask_dependency_is_reported(bank_csv_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    flowtool.configure(scheduler="local")
    with pytest.raises(FlowtoolError, match=r'pip install "dask\[distributed\]"'):
        flowtool.load(bank_csv_path)


def test_worker_loss_between_iterations_does_not_affect_result(bank_csv_path, dask_cluster):
    flow = [*PREPROCESSING_FLOW[:-1], ("kmeans", CLASSIC_PARAMS)]
    dask_cluster.start_missing_workers()

    def kill_worker(fraction=None, text=""):
        if text.startswith("Iteration 2:"):
            assert all(dask_cluster.client.has_what().values()), "both workers hold blocks"
            dask_cluster.kill_worker()

    actual = run_nodes(bank_csv_path, flow, kill_worker, scheduler=dask_cluster.address, memory=MULTI_BLOCK_BUDGET)
    assert len(dask_cluster.workers) == 1
    assert actual[0].model.iterations > 3
    assert_results_equal(actual, run_nodes(bank_csv_path, flow))


def test_scheduler_loss_gives_one_error_and_no_log(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_backend, "CONNECT_TIMEOUT_SECONDS", 1)
    records = []
    monkeypatch.setattr(logging.getLogger("distributed.client"), "callHandlers", records.append)
    with DaskCluster(tmp_path, worker_count=0) as cluster:
        backend = dask_backend.DaskBackend(cluster.address)
        cluster.kill_scheduler()
        with pytest.raises(FlowtoolError, match=r"The connection to the scheduler at .* was lost"):
            backend.check_worker_count_and_versions(lambda *_: None)
        backend.close()
    assert [record for record in records if record.levelno >= logging.WARNING] == []


def test_worker_error_is_translated(dask_cluster, tmp_path):
    (path := tmp_path / "long.csv").write_text("a,b\n" + "1,2\n" * 100_000 + "1,2,3\n")
    flowtool.configure(scheduler=dask_cluster.address)
    try:
        for language_code, expected_message in ("vi", "dòng có 3 ô"), ("en", "the row has 3 cells"):
            language.use(language_code)
            with pytest.raises(FlowtoolError, match=expected_message):
                flowtool.load(path)
    finally:
        language.use("en")
