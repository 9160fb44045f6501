from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from flowtool import FlowtoolError, node
from flowtool.cluster.constrained.min_cost_flow import solve_min_cost_flow
from flowtool.engine import Context
from flowtool.utils.parallel import ignore_progress
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.tables import make_table

PEOPLE = make_table(id=[f"C{number}" for number in range(1, 21)], x=np.arange(20) ** 1.5)


def parse_table(*lines):
    return node("data-grid", rows=[line.split(",") for line in lines])().data


def make_pair_table(must_link=(), cannot_link=()):
    first, second = np.array([*must_link, *cannot_link]).reshape(-1, 2).T + 1
    return make_table(first=first, second=second, link=["must"] * len(must_link) + ["cannot"] * len(cannot_link))


def run_constrained_kmeans(table, pairs=None, **params):
    return node("constrained-kmeans", **params).execute(Context(), {"data": table, "pairs": pairs})


def is_feasible(labels, k, min_size, max_size, must_link, cannot_link):
    """Return whether each labeling along the last axis of `labels` meets the size and pair constraints."""
    sizes = (labels[..., None] == np.arange(k)).sum(axis=-2)
    feasible = (sizes.min(axis=-1) >= min_size) & (sizes.max(axis=-1) <= max_size)
    for pairs, same in (must_link, True), (cannot_link, False):
        first, second = np.array(pairs, int).reshape(-1, 2).T
        feasible &= ((labels[..., first] == labels[..., second]) == same).all(axis=-1)
    return feasible


@pytest.mark.parametrize("seed", range(30))
def test_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows, k = 8, 2 + seed % 2
    values, min_size, max_size = rng.normal(size=(rows, 2)), int(rng.integers(1, 8 // k + 1)), int(rng.integers(4, 7))
    must_link, cannot_link = np.split(rng.permutation(list(combinations(range(rows), 2)))[: seed % 8], [seed % 3])
    all_labelings = np.array(list(product(range(k), repeat=rows)))
    feasible_memberships = (
        all_labelings[is_feasible(all_labelings, k, min_size, max_size, must_link, cannot_link)][:, None]
        == np.arange(k)[:, None]
    )
    arguments = make_numeric_table(values), make_pair_table(must_link, cannot_link)
    params = {"k": k, "min_size": min_size, "max_size": max_size, "scale": "none"}
    if not len(feasible_memberships):
        with pytest.raises(FlowtoolError, match=r"[Rr]emove"):
            run_constrained_kmeans(*arguments, **params)
        return
    result = run_constrained_kmeans(*arguments, **params)
    assert is_feasible(result.data.cells("cluster"), k, min_size, max_size, must_link, cannot_link)
    between_ss = (np.square(feasible_memberships @ values).sum(axis=2) / feasible_memberships.sum(axis=2)).sum(axis=1)
    assert result.model.sse == pytest.approx(np.square(values).sum() - between_ss.max())


@pytest.mark.parametrize("seed", range(10))
def test_size_constrained_assignment_has_minimum_cost(seed):
    rng, k, rows = np.random.default_rng(seed), 2 + seed, 120
    min_size = rng.integers(0, rows // k + 1, k)
    max_size, prices = -(-rows // k) + rng.integers(0, 1 + seed % 3 * 10, k), np.zeros(k)
    for _ in range(3):  # later iterations warm-start from the previous prices
        costs = (rng.random((rows, k)) + rng.random(k)).round(1 if seed % 2 else 9)
        labels = solve_min_cost_flow(costs, min_size, max_size, prices, ignore_progress)
        sizes = np.bincount(labels, minlength=k)
        assert ((min_size <= sizes) & (sizes <= max_size)).all()
        slot_clusters = np.repeat(np.arange(k), max_size)
        required = np.concatenate([np.arange(m) < n for n, m in zip(min_size, max_size, strict=True)])
        _, assigned_slots = linear_sum_assignment(costs[:, slot_clusters] - 1000 * required)
        assert costs[np.arange(rows), labels].sum() == pytest.approx(
            costs[np.arange(rows), slot_clusters[assigned_slots]].sum()
        )


def test_many_constraints_are_satisfied_on_large_table():
    rng, rows = np.random.default_rng(0), 6000
    true_labels = np.arange(rows) % 4
    values = np.eye(4)[true_labels] * 2.5 + rng.normal(size=(rows, 4))
    random_pairs = rng.integers(rows, size=(9000, 2))
    same = true_labels[random_pairs[:, 0]] == true_labels[random_pairs[:, 1]]
    table, constraints = make_numeric_table(values), (random_pairs[same], random_pairs[~same])
    result = run_constrained_kmeans(table, make_pair_table(*constraints), k=4, min_size=1500, max_size=1500)
    labels = result.data.cells("cluster")
    assert is_feasible(labels, 4, 1500, 1500, *constraints)
    assert (
        adjusted_rand_score(true_labels, labels)
        > adjusted_rand_score(true_labels, run_constrained_kmeans(table, k=4).data.cells("cluster")) + 0.1
    )
    assert np.count_nonzero(result.model.apply(table).cells("cluster") != labels) == result.model.figures["moved"]


def test_must_link_groups_fill_equal_size_clusters():
    household = np.repeat(np.arange(240), [2, 3] * 120)
    must_link = [(row, row + 1) for row in np.flatnonzero(np.diff(household) == 0)]
    labels = run_constrained_kmeans(
        make_numeric_table(make_blobs(600, 2, 3)), make_pair_table(must_link), k=5, max_size=120
    ).data.cells("cluster")
    assert is_feasible(labels, 5, 120, 120, must_link, [])


def test_inactive_size_limits_reassign_no_rows():
    table = make_table(a=list("xxxyyyzzzxyz"), b=list("pqrpqrpqrppp"))
    assert run_constrained_kmeans(table, min_size=1).model.figures["moved"] == 0


@pytest.mark.parametrize(
    ("lines", "params"),
    [
        (["a,b,link", "C1,C20,must", "C2,C3,cannot"], {}),
        (["a,b,link", "1,20,Must-Link", "2,3,can't"], {}),
        (["link,a,b", "together,C1,C20", "apart,C2,C3"], {}),
        (["a,b,same,why", "1,20,1,twins", "2,3,-1,rivals"], {}),
        (["a,b,link", "1,20,cùng", "2,3,khác"], {"rows_by": "number"}),
        (["a,b,link", "C1,C20,yes", " C2 ,C3,no"], {"id_column": "id"}),
    ],
)
def test_pair_table_accepts_format_variants(lines, params):
    labels = run_constrained_kmeans(PEOPLE, parse_table(*lines), **params).data.cells("cluster")
    assert labels[0] == labels[19]
    assert labels[1] != labels[2]


def test_numeric_ids_take_precedence_over_row_numbers():
    table, pairs = make_table(id=np.arange(20, 0, -1), x=PEOPLE.cells("x")), parse_table("a,b", "1,2")
    result = run_constrained_kmeans(table, pairs, pair_kind="cannot")
    assert result.data.cells("cluster")[18] != result.data.cells("cluster")[19]
    assert any('by column "id"' in note for note in result.notes)


@pytest.mark.parametrize(
    ("lines", "params", "message"),
    [
        ([], {"min_size": 7}, "at least 7 rows need 21.*20 rows.*to 6"),
        ([], {"max_size": 6}, "at most 6 rows hold 18.*to 7"),
        ([], {"k": 21, "max_size": 6}, "20 rows cannot fill 21"),
        (["C1,C2,must", "C2,C3,must", "C1,C3,cannot"], {}, 'through "C1", "C2", "C3"'),
        (["4,4,cannot"], {}, '"4" cannot be with itself'),
        (["1,2,must", "2,3,must"], {"k": 10, "max_size": 2}, 'join 3 rows.*"1", "2", "3"'),
        (["1,2,must"], {"k": 20}, "19 groups"),
        (
            [f"{a},{b},cannot" for a, b in [*combinations((2, 4, 6, 8), 2), *product((1, 3, 8), (9, 10, 11))]],
            {},
            'rows "2", "4", "6", "8", with',
        ),
        (
            [f"{a},{a + 1},must" for a in range(1, 20, 2)],
            {"k": 4, "max_size": 5},
            "cannot hold in 4 clusters of 1 to 5",
        ),
        ([f"1,{b},cannot" for b in range(2, 20)], {"min_size": 3}, "cannot hold in 3 clusters of 3 to 20"),
        (["C1,C99,must"], {}, '"C99", which no row has in column "id"'),
        (["1,21,must"], {}, '"21", but the rows count from 1 to 20'),
        (["1,2,must", "3,4,maybe"], {}, 'Pair 2 says "maybe"'),
        (["1,2,must", "3,,must"], {}, "Pair 2 names only one row"),
    ],
)
def test_infeasible_constraints_error_names_conflict(lines, params, message):
    with pytest.raises(FlowtoolError, match=message):
        run_constrained_kmeans(PEOPLE, parse_table("a,b,link", *lines) if lines else None, **params)


def test_missing_pair_kind_or_duplicate_id_raises_error():
    with pytest.raises(FlowtoolError, match="three columns"):
        run_constrained_kmeans(PEOPLE, parse_table("a,b", "1,2"))
    with pytest.raises(FlowtoolError, match="several rows"):
        run_constrained_kmeans(make_table(id=[7, 7, 8, 9], x=[1, 2, 3, 4]), parse_table("a,b", "7,8"), pair_kind="must")


def test_dense_cannot_links_recover_true_clusters():
    rng, true_labels = np.random.default_rng(0), np.arange(1500) % 3
    random_pairs = rng.integers(1500, size=(5000, 2))
    cannot_link = random_pairs[true_labels[random_pairs[:, 0]] != true_labels[random_pairs[:, 1]]]
    table = make_numeric_table(np.eye(3)[true_labels] * 2.5 + rng.normal(size=(1500, 3)))
    labels = run_constrained_kmeans(table, make_pair_table(cannot_link=cannot_link)).data.cells("cluster")
    assert is_feasible(labels, 3, 1, 1500, [], cannot_link)
    assert adjusted_rand_score(true_labels, labels) > 0.9


@pytest.mark.parametrize("settings", [{"min_size": 4}, {"max_size": 3}, {"k": 11, "min_size": 1}])
def test_suggested_fix_makes_sizes_feasible(settings):
    table = make_table(x=np.arange(10.0))
    with pytest.raises(FlowtoolError) as exc_info:
        run_constrained_kmeans(table, **settings)
    (fix,) = exc_info.value.fixes
    assert sum(run_constrained_kmeans(table, **settings | fix.params).model.counts) == 10
