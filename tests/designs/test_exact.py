from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pytest

from fewtrials import FewtrialsError, design_efficiency, exact_design, optimal_design
from fewtrials.designs.whole_runs.pools import SwapPool
from fewtrials.designs.whole_runs.swaps import measure, rank_swaps
from fewtrials.designs.whole_runs.tabu import _Swappers

LINE = np.vander(np.linspace(-1, 1, 21), 2, increasing=True)
PARABOLA = np.vander(np.linspace(-1, 1, 21), 3, increasing=True)


def grid(levels, factors, degree):
    points = np.array(list(product(np.linspace(-1, 1, levels), repeat=factors)))
    terms = (t for d in range(degree + 1) for t in combinations_with_replacement(range(factors), d))
    return np.column_stack([points[:, term].prod(axis=1) for term in terms])


def losses(rows, criterion, targets):
    """Of each stack of rows, straight from the definitions; for D, minus log det."""
    information = rows.mT @ rows / rows.shape[1]
    inverse = np.linalg.inv(information[np.linalg.matrix_rank(information) == rows.shape[2]])
    if criterion == "pairs":
        targets = np.array([first - second for first, second in combinations(targets, 2)])
    variances = np.einsum("ti,dij,tj->dt", targets, inverse, targets)
    return {
        "D": np.linalg.slogdet(inverse)[1],
        "A": np.trace(inverse, axis1=1, axis2=2),
        "E": np.linalg.eigvalsh(inverse)[:, -1],
        "I": variances.mean(axis=1),
    }.get(criterion, variances.max(axis=1))


@pytest.mark.parametrize("criterion", ["D", "A", "I", "G", "E", "c", "pairs"])
@pytest.mark.parametrize(("seed", "earlier", "replicates"), [(0, 0, True), (1, 2, True), (2, 1, False)])
def test_small_designs_match_brute_force(criterion, seed, earlier, replicates):
    rng = np.random.default_rng(seed)
    arms, have = rng.standard_normal((9, 3)), rng.standard_normal((earlier, 3))
    targets = rng.standard_normal((1, 3)) if criterion == "c" else None
    choices = (combinations_with_replacement if replicates else combinations)(range(9), 4)
    every = np.array([np.vstack([have, arms[list(runs)]]) for runs in choices])
    judged = arms if targets is None else targets
    best = losses(every, criterion, judged).min()

    found = exact_design(
        arms, 4, criterion, targets=targets, have=have, replicates=replicates, effort=0.5, rng=0
    )
    own = losses(np.vstack([have, arms.repeat(found.counts, axis=0)])[None], criterion, judged)[0]
    assert found.counts.sum() == 4
    assert replicates or found.counts.max() == 1
    assert own == pytest.approx(best) == (-found.value if criterion == "D" else found.value)


@pytest.mark.parametrize("criterion", ["D", "A", "G", "E"])
def test_the_efficiency_is_a_tight_bound_with_earlier_runs_included(criterion):
    # On two arms, every split of the new runs can be tried.
    arms, have = np.array([[1.0, 0.3], [-0.5, 2.0]]), np.array([[2.0, 1.0], [1.0, 1.0]])
    shares = np.linspace(0, 1, 2001)
    new = np.sqrt(3 * np.column_stack([shares, 1 - shares]))[..., None] * arms
    every = np.concatenate([new, np.broadcast_to(have, new.shape)], axis=1) * np.sqrt(4 / 5)
    ideal = losses(every, criterion, arms).min()
    found = exact_design(arms, 3, criterion, have=have, effort=0.2, rng=0)
    true = np.exp((found.value + ideal) / 2) if criterion == "D" else ideal / found.value
    assert true - 2e-3 < found.efficiency <= true


@pytest.mark.parametrize("traced", [False, True])
def test_swap_scores_are_the_true_changes(traced):
    rng = np.random.default_rng(0)
    rows, factor = rng.standard_normal((12, 4)), rng.standard_normal((4, 2)) if traced else None
    before = rows[:7].T @ rows[:7]
    outer = np.einsum("ki,kj->kij", rows, rows)
    after, inverse = before - outer[:7, None] + outer, np.linalg.inv(before)[None]
    scores, scale = rank_swaps(rows[None, :7], inverse, factor, rows.T, *measure(rows.T, inverse, factor))
    if traced:
        true = np.einsum("ia,klij,ja->kl", factor, inverse - np.linalg.inv(after), factor)
    else:
        true = np.linalg.det(after) / np.linalg.det(before)
    np.testing.assert_allclose(scores[0] * scale[0, :, None], true, atol=1e-9)


def test_eleven_factors_in_twelve_runs_are_orthogonal():
    arms = grid(2, 11, 1)
    found = exact_design(arms, 12, rng=0)
    np.testing.assert_array_equal(arms.T * found.counts @ arms, 12 * np.eye(12))
    assert 0.99999 < found.efficiency <= 1


def test_a_known_hard_design_is_found():
    assert exact_design(grid(3, 5, 2), 30, rng=0).value + 21 * np.log(30) == pytest.approx(56.3015, abs=1e-4)


def test_nine_runs_on_a_parabola():
    assert exact_design(PARABOLA, 9, rng=0).counts.tolist() == [3, *[0] * 9, 3, *[0] * 9, 3]


def test_natural_units_are_not_singular():
    assert exact_design(np.vander([1000, 1500, 2000]), 6, rng=0).counts.tolist() == [2, 2, 2]


@pytest.mark.parametrize(("arms", "runs", "criterion"), [(grid(3, 2, 2), 6, "I"), (grid(3, 4, 2), 17, "G")])
def test_more_effort_is_never_worse(arms, runs, criterion):
    found = [exact_design(arms, runs, criterion, effort=effort, rng=3) for effort in (0, 0.1, 0.3, 0.7)]
    values = [design.value for design in found]
    assert values == sorted(values, reverse=True)
    assert all(np.linalg.matrix_rank(arms[design.counts > 0]) == arms.shape[1] for design in found)


def test_a_seed_repeats():
    first, second = (exact_design(grid(3, 4, 2), 17, effort=0.2, rng=5).counts for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_new_runs_balance_earlier_ones():
    found = exact_design(LINE, 2, have=LINE[[0, 0]], rng=0)
    assert (found.counts[-1], found.value) == (2, pytest.approx(0))


def test_earlier_runs_may_measure_what_no_arm_can():
    found = exact_design(np.eye(3)[:2], 4, "A", have=[[0, 0, 1]], rng=0)
    assert (found.counts.tolist(), found.value) == ([2, 2], pytest.approx(10))


@pytest.mark.parametrize(("target", "runs", "used"), [([0, 1, 0], 2, [0, 20]), ([1, 0.5, 0.25], 1, [15])])
def test_one_direction_may_need_fewer_runs_than_parameters(target, runs, used):
    found = exact_design(PARABOLA, runs, "c", targets=target, rng=0)
    assert (np.flatnonzero(found.counts).tolist(), found.value) == (used, pytest.approx(1))


@pytest.mark.parametrize("criterion", ["D", "I"])
def test_no_single_swap_improves_a_design_among_many_arms(criterion):
    arms = np.random.default_rng(0).uniform(-1, 1, (6000, 4))
    found = exact_design(arms, 7, criterion, replicates=False, effort=0.4, rng=0)
    rows, outer = arms[found.counts > 0], np.einsum("ki,kj->kij", arms, arms)
    assert len(rows) == 7
    swapped = (rows.T @ rows - outer[found.counts > 0][:, None] + outer[found.counts == 0]) / 7
    if criterion == "D":
        assert np.linalg.slogdet(swapped)[1].max() <= found.value
    else:
        assert np.einsum("klij,ij->kl", np.linalg.inv(swapped), outer.mean(axis=0)).min() >= found.value


@pytest.mark.parametrize("runs", [1001, 10**12 + 1])
def test_many_runs_are_no_worse_than_rounding(runs):
    arms = grid(3, 3, 2)
    found = exact_design(arms, runs, "A", effort=0.1, rng=0)
    assert found.counts.sum() == runs
    assert found.efficiency >= design_efficiency(arms, optimal_design(arms, "A").round(runs), "A") - 2e-6


def test_many_runs_without_replicates_take_the_outermost_points():
    points = np.linspace(-1, 1, 5000)
    found = exact_design(np.vander(points, 2), 1200, replicates=False, effort=0.2, rng=0)
    assert found.counts.tolist() == [1] * 600 + [0] * 3800 + [1] * 600


@pytest.mark.parametrize(
    "change",
    [
        lambda arms: arms * np.logspace(-8, 8, 6),
        lambda arms: np.column_stack([arms, arms[:, 1] + arms[:, 2]]),
        lambda arms: np.vstack([arms, arms, -arms, 0 * arms]),
        lambda arms: arms.astype(np.int8).tolist(),
    ],
    ids=["units", "rank", "repeats", "list"],
)
def test_awkward_arms_are_as_efficient(change):
    arms = grid(3, 2, 2)
    plain, awkward = (exact_design(given, 7, effort=0.3, rng=0).efficiency for given in (arms, change(arms)))
    assert awkward == pytest.approx(plain, abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": 2}, "at least 3 runs"),
        ({"runs": 1, "have": PARABOLA[[0, 0]]}, "cover 1, so at least 2 runs"),
        ({"runs": 1, "criterion": "c", "targets": [0, 1, 0]}, "Ask for 2"),
        ({"runs": 22, "replicates": False}, "there are 21"),
        ({"runs": 4.5}, "whole number"),
        ({"effort": -1}, "effort must be at least 0"),
        ({"effort": 1e308}, "limit of 100,000"),
        ({"have": [[1, np.nan, 0]]}, "have has nan at row 0, column 1"),
        ({"arms": [[1, 0], [np.inf, 1]]}, "row 1, column 0"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(FewtrialsError, match=message):
        exact_design(**{"arms": PARABOLA, "runs": 5, "effort": 0.1, **arguments})


def test_the_efficiency_of_a_users_design():
    ends = LINE[[0, -1]]
    assert design_efficiency(ends, [3, 1]) == pytest.approx(3**0.5 / 2, abs=2e-6)
    assert design_efficiency(ends, [0.75, 0.25], "A") == pytest.approx(0.75, abs=2e-6)
    assert design_efficiency(ends, [4, 0]) == 0
    for counts in ([0, 0], [2, -1], [1, 1, 1]):
        with pytest.raises(FewtrialsError, match="counts"):
            design_efficiency(ends, counts)


def test_a_design_is_scored_as_its_counts_or_weights_are():
    exact = exact_design(PARABOLA, 4, rng=0)
    assert design_efficiency(PARABOLA, exact) == pytest.approx((27 / 32) ** (1 / 3), rel=1e-5)
    assert design_efficiency(PARABOLA, optimal_design(PARABOLA)) == pytest.approx(1, rel=1e-5)


def test_replicates_is_not_guessed_from_text():
    with pytest.raises(FewtrialsError, match="True or False"):
        exact_design(LINE, 4, replicates="no")


def test_a_fine_grid_does_as_well_as_the_best_weights_arms_allow():
    # 3 levels reach about 0.82, and steps between near neighbours alone under 0.79.
    assert exact_design(grid(11, 4, 2), 30, "E", rng=0).efficiency > 0.8


def test_long_walks_carry_on_from_the_short_ones():
    arms = np.random.default_rng(0).choice([-1.0, 1.0], (1000, 30))
    values = [exact_design(arms, 36, effort=effort, rng=0).value for effort in (0.1, 1, 1.1)]
    assert values == sorted(values)
    assert values[0] < values[-1]


def test_a_long_walk_keeps_its_inverse_accurate():
    arms, rng = grid(3, 4, 2), np.random.default_rng(0)
    pool = SwapPool(np.arange(81), arms, np.zeros((15, 15)), np.eye(15), np.zeros(81, bool), True)
    walkers = _Swappers(pool, np.arange(81).repeat(exact_design(arms, 16, effort=0).counts)[None], rng)
    for step in range(1000):
        walkers.swap(step, *walkers.choose(step))
    np.testing.assert_allclose(walkers.inverse, pool.inverse(walkers.runs), atol=1e-8)
