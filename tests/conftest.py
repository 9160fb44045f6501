import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import flowtool
from flowtool.cluster.kmeans import global_search
from flowtool.examples import EXAMPLES_DIRECTORY, copy_examples
from flowtool.store import placement
lazy from tests import database_servers

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["FLOWTOOL_LANGUAGE"] = "en"
if os.name == "nt":  # the offscreen plugin finds no fonts on Windows, which distorts text metrics
    os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["WINDIR"], "Fonts")))

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"


_FULL_SEARCH_WORK = global_search._SMALL_TABLE_WORK


@pytest.fixture(scope="session", autouse=True)
def _reduce_work():
    """Most tests need a clustering, not the best one, and a few blocks on disk, not dozens."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(global_search, "_SMALL_TABLE_WORK", {kind: work / 20 for kind, work in _FULL_SEARCH_WORK.items()})
        patch.setattr(placement, "_MAX_SMALL_BLOCK_COUNT", 5)
        patch.setattr(placement, "_BLOCK_COPIES_PER_THREAD", 4)
        yield


@pytest.fixture(scope="module", autouse=True)
def _freeze_heap():
    """A collection that visits every imported module and loaded kernel takes half a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def full_search(monkeypatch):
    """Restore the product's search, for tests of its quality, of recorded results or against another process."""
    monkeypatch.setattr(global_search, "_SMALL_TABLE_WORK", _FULL_SEARCH_WORK)


def skip_unless_ci(reason):
    """Skip the test with `reason`. In CI, where every test must run, fail instead."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def shared_directory():
    if not SHARED_DIRECTORY.is_dir():
        skip_unless_ci("needs the public data sets in ../shared, which are not part of the project")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def customers():
    return flowtool.load(EXAMPLES_DIRECTORY / "data" / "customers.arff")


@pytest.fixture
def example_path(tmp_path):
    """Path of a writable copy of the main example flow."""
    copy_examples(tmp_path / "examples")
    return tmp_path / "examples" / "customer-segments.json"


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def database(request, tmp_path, monkeypatch):
    """An empty database of each kind. `parametrize("database", [...], indirect=True)` selects some."""
    return database_servers.Database(request.param, tmp_path, monkeypatch)
