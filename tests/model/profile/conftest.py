import numpy as np
import pytest

from tests.model.profile.helpers import SPECIAL_NAMES, run_kmeans
from tests.tables import make_table


@pytest.fixture(scope="session")
def special_name_table():
    """A two-segment table whose column, label and segment names look like markup, mathtext or code."""
    side = np.arange(40) % 2
    columns = {
        SPECIAL_NAMES[0]: side * 10.0 + np.arange(40) % 3,
        SPECIAL_NAMES[1]: np.array(SPECIAL_NAMES[:2])[side],
        SPECIAL_NAMES[2]: 5.0 - side,
    }
    return run_kmeans(make_table(**columns), 2, names=list(SPECIAL_NAMES[1:])).data
