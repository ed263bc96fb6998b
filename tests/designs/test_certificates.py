"""Values and certificates against independent code, and the symmetries that designs must respect."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from fewtrials import FewtrialsError, optimal_design
from fewtrials.designs import optimal
from fewtrials.designs.certificate import certify
from fewtrials.designs.criteria import Dual
from fewtrials.designs.minimax import minimax_weights
from fewtrials.designs.problem import CRITERIA, Problem
from fewtrials.designs.scanner import Scanner
from fewtrials.designs.solvers.support import thin
from tests.designs.oracles import (
    cvxpy_value,
    equivalence_bound,
    gaussian,
    information,
    powers,
    quadratic,
    value_of,
)

TIGHT = 0.999999
seeds = st.integers(0, 10**6)
# Each criterion, with this many targets.
KINDS = [
    ("D", 0),
    ("G", 0),
    ("A", 0),
    ("I", 0),
    ("E", 0),
    ("c", 1),
    ("G", 2),
    ("G", 6),
    ("I", 2),
    ("pairs", 4),
]


def targets_for(count, width, seed):
    return gaussian(count, width, seed + 1) if count else None


@pytest.mark.parametrize(("criterion", "count"), KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_agreement_with_cvxpy(criterion, count, seed):
    arms, targets = gaussian(12, 3 + seed, seed), targets_for(count, 3 + seed, seed)
    design = optimal_design(arms, criterion, targets=targets, efficiency=TIGHT)
    assert design.value == pytest.approx(cvxpy_value(arms, criterion, targets), rel=1e-5, abs=1e-5)
    assert design.value == pytest.approx(
        value_of(information(arms, design.weights), arms, criterion, targets)
    )


@pytest.mark.parametrize(("criterion", "count"), KINDS)
def test_the_bound_given_earlier_runs_agrees_with_cvxpy(criterion, count):
    arms, targets, have = gaussian(10, 3), targets_for(count, 3, 0), gaussian(2, 3, 5)
    problem = Problem.of(arms, criterion, targets, have, runs=3)
    solution, best = optimal.solve(problem, TIGHT), cvxpy_value(arms, criterion, targets, have, 3)
    assert problem.value(solution.bound) == pytest.approx(best, rel=1e-5, abs=1e-5)
    assert problem.value(problem.loss(solution.weights)) == pytest.approx(best, rel=1e-5, abs=1e-5)


def unit_rows(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


LARGE = {
    "gaussian": lambda: gaussian(30_000, 12),
    "skewed": lambda: gaussian(30_000, 8) @ gaussian(8, 8, 1) + 3,
    "heavy tails": lambda: np.random.default_rng(0).standard_t(1.5, (30_000, 6)),
    "sphere": lambda: unit_rows(gaussian(20_000, 8)),
    "fine grid": lambda: quadratic(31, 3),
    "copies": lambda: quadratic(3, 3)[np.random.default_rng(0).integers(0, 27, 20_000)],
    "wide": lambda: gaussian(600, 100),
}


@pytest.mark.parametrize("criterion", "DAI")
@pytest.mark.parametrize("name", LARGE)
def test_the_certificate_holds_over_the_arms_that_a_scan_skips(name, criterion):
    arms = LARGE[name]()
    design, rank = optimal_design(arms, criterion), arms.shape[1]
    assert TIGHT <= design.efficiency <= equivalence_bound(arms, design.weights, criterion) + 1e-11
    assert len(design.support) <= rank * (rank + 1) // 2
    assert design.weights.sum() == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("spread", [1e-7, 1e-3, 0.3, 3])
def test_a_scan_misses_no_arm_above_one_however_close(spread):
    problem = Problem.of(gaussian(30_000, 8), "D")
    scanner, rows = Scanner(problem), problem.rows()
    for seed in range(4):
        root = np.eye(8) + spread * gaussian(8, 8, seed)
        scores = np.square(rows @ root).sum(axis=1)
        edge = np.sort(scores)[-5] * (1 - 1e-12)
        index, found = scanner.scan(root / np.sqrt(edge))
        assert index[found > 1].tolist() == np.flatnonzero(scores > edge).tolist()


@pytest.mark.parametrize(
    "arms",
    [gaussian(1500, 6), unit_rows(gaussian(1200, 4)), quadratic(11, 3)],
    ids=["gaussian", "sphere", "grid"],
)
def test_the_value_for_pairs_is_that_of_the_worst_of_all_pairs(arms):
    design = optimal_design(arms, "pairs")
    whitened = arms @ np.linalg.cholesky(np.linalg.inv(information(arms, design.weights)))
    assert design.value == pytest.approx(pdist(whitened, "sqeuclidean").max())
    assert 0.99 <= design.efficiency <= optimal_design(arms, "pairs", efficiency=0.9999).value / design.value
    assert len(design.support) <= arms.shape[1] * (arms.shape[1] + 1) // 2


@pytest.mark.parametrize("criterion", CRITERIA)
def test_no_dual_however_wild_proves_more_than_is_true(criterion):
    arms = gaussian(8, 3)
    problem = Problem.of(arms, criterion, arms[0] + arms[1] if criterion == "c" else None)
    best, rng = optimal.solve(problem, TIGHT), np.random.default_rng(0)
    for _ in range(40):
        dual = Dual(rng.standard_normal((3, 3)), np.array([1, 2, 3]), 10 * rng.random(3))
        assert 0 < certify(problem, Scanner(problem), np.arange(8), rng.random(8), dual).bound <= best.loss


def test_a_solver_that_claims_success_falsely_is_caught(monkeypatch):
    honest = optimal.NEWTON

    def lying(pool, start, tolerance):
        proposal = honest.improve(pool, start, tolerance)
        return replace(proposal, weights=proposal.weights**1.1)

    monkeypatch.setattr(optimal, "NEWTON", replace(honest, improve=lying))
    with pytest.raises(FewtrialsError, match="Could certify an efficiency of only"):
        optimal_design(gaussian(50, 4))


@given(seeds, st.sampled_from(KINDS), st.integers(1, 5), st.integers(0, 40))
def test_row_order_signs_and_copies_change_nothing(seed, kind, width, extra):
    rng, (criterion, count) = np.random.default_rng(seed), kind
    arms, targets = gaussian(width + extra, width, seed), targets_for(count, width, seed)
    copies = arms if criterion == "I" else arms[rng.integers(0, len(arms), 30)]  # I averages over the rows
    mixed = rng.permutation(np.vstack([arms, -copies]))
    first, second = (
        optimal_design(rows, criterion, targets=targets, efficiency=TIGHT) for rows in (arms, mixed)
    )
    assert second.value == pytest.approx(first.value, rel=2e-6, abs=1e-5)
    assert len(np.unique(np.abs(mixed[second.support]), axis=0)) == len(second.support)


@given(seeds, st.sampled_from(["D", "G", "I", "pairs"]), st.integers(1, 6))
def test_an_invertible_change_of_features_changes_nothing(seed, criterion, width):
    arms = gaussian(60, width, seed)
    change = gaussian(width, width, seed + 1) * 10.0 ** np.random.default_rng(seed).integers(-8, 9, width)
    first, second = (optimal_design(rows, criterion, efficiency=TIGHT) for rows in (arms, arms @ change))
    shift = 2 * np.linalg.slogdet(change)[1] if criterion == "D" else 0
    assert second.value - shift == pytest.approx(first.value, rel=2e-6, abs=1e-5)


@given(seeds, st.integers(1, 5), st.booleans())
def test_thinning_keeps_the_information_or_scales_it_up(seed, width, dependent):
    rows = powers(gaussian(250, 1, seed)[:, 0], width - 1) if dependent else gaussian(250, width, seed)
    weights = np.random.default_rng(seed).dirichlet(np.full(250, 0.3))
    thinned = thin(rows, weights)
    before, after = information(rows, weights), information(rows, thinned)
    gain = after[0, 0] / before[0, 0]
    assert np.count_nonzero(thinned) <= width * (width + 1) // 2
    assert (thinned.min(), thinned.sum()) == (0, pytest.approx(1))
    assert gain >= 1 - 1e-6
    assert np.abs(after - gain * before).max() <= 1e-6 * np.abs(after).max()


@pytest.mark.parametrize(("size", "width", "count"), [(6, 4, 3), (3000, 12, 2000), (3000, 40, 2)])
@pytest.mark.parametrize("max_steps", [1, 5, None])
def test_minimax_weights_report_their_true_value_at_any_budget(size, width, count, max_steps):
    arms, directions = gaussian(size, width), gaussian(count, width, 1)
    found = minimax_weights(arms, directions, efficiency=0.95, max_steps=max_steps)
    better = minimax_weights(arms, directions, efficiency=0.99, start=found.weights)
    assert found.value == pytest.approx(value_of(information(arms, found.weights), arms, "G", directions))
    assert (0 if max_steps else 0.95) < found.efficiency <= better.value / found.value
    assert better.efficiency >= 0.99
    resumed = minimax_weights(arms, directions, efficiency=0.95, max_steps=1, start=np.eye(1, size)[0])
    assert 0 < resumed.efficiency <= better.value / resumed.value


def test_scans_that_build_on_one_another_miss_no_arm_above_one():
    problem, rng = Problem.of(quadratic(16, 4), "D"), np.random.default_rng(0)
    rows, scanner, root = problem.rows(), Scanner(problem), np.eye(problem.rank)
    for _ in range(12):
        root = root + 0.01 * rng.normal(size=root.shape)
        scores = np.square(rows @ root).sum(axis=1)
        limit = np.quantile(scores, 0.93)
        found, _ = scanner.scan(root / np.sqrt(limit))
        assert np.isin(np.flatnonzero(scores > limit * (1 + 1e-9)), found).all()
        assert len(found) < len(rows) / 2
