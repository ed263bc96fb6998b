import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewtrials import Tally
from fewtrials.errors import InputError

rows = st.lists(st.tuples(st.integers(0, 3), st.floats(-1e3, 1e3)), max_size=20)


def tally_of(pairs):
    return Tally.of([arm for arm, _ in pairs], [reward for _, reward in pairs], 4)


def test_rows_become_counts_means_and_scatter():
    tally = Tally.of([0, 2, 0, 0], [1, 5, 2, 6], 4)
    assert_array_equal(
        [tally.counts, tally.means, tally.scatter], [[3, 0, 1, 0], [3, 0, 5, 0], [14, 0, 0, 0]]
    )


@given(rows, rows)
def test_tallies_add_as_their_rows_do(first, second):
    added, whole = sum([tally_of(first), tally_of(second)]), tally_of(first + second)
    assert_array_equal(added.counts, whole.counts)
    assert_allclose(added.means, whole.means, atol=1e-9)
    assert_allclose(added.scatter, whole.scatter, atol=1e-6)


def test_a_large_shift_leaves_the_scatter_alone():
    tally = Tally.of([0, 0], [1e9 + 1, 1e9 + 2], 1) + Tally.of([0], [1e9 + 6], 1)
    assert (tally.means[0], tally.scatter[0]) == (1e9 + 3, pytest.approx(14, rel=1e-12))


def test_arms_without_outcomes_are_ignored():
    tally = Tally([0, 2], [np.nan, 1], [-np.inf, 3])
    assert_array_equal([tally.means, tally.scatter], [[0, 1], [0, 3]])


def test_a_tally_does_not_follow_the_arrays_it_was_made_from():
    counts, means = np.array([1, 2]), np.array([3.0, 4.0])
    tally = Tally(counts, means, [0, 0])
    counts[0] = means[0] = 9
    assert (tally.counts[0], tally.means[0]) == (1, 3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Tally([1, -1], [0, 0], [0, 0]), "counts has -1 at position 1"),
        (lambda: Tally([1.5], [0], [0]), "whole number"),
        (lambda: Tally([1, 1], [0, np.nan], [0, 0]), "means has nan at position 1"),
        (lambda: Tally([2], [0], [-1]), "negative for arm 0"),
        (lambda: Tally([1, 1], [0], [0, 0]), "means has 1 values"),
        (lambda: Tally.of([0, 3], [1, 1], 3), "numbered 0 to 2"),
        (lambda: Tally.of([0], [np.inf], 3), "rewards has inf"),
        (lambda: Tally.empty(2) + Tally.empty(3), "2 arms cannot be added"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_scatter_that_rounded_to_below_zero_is_zero():
    rewards = np.full(3, 0.1)
    scatter = (rewards**2).sum() - 3 * rewards.mean() ** 2
    assert Tally([3], [0.1], [-abs(scatter) - 1e-18]).scatter[0] == 0
    with pytest.raises(InputError, match="negative for arm 1"):
        Tally([3, 3], [1e9, 0.1], [-1, -1e-6])


def test_rewards_whose_squares_would_overflow_are_refused():
    with pytest.raises(InputError, match="past the limit"):
        Tally.of([0, 0], [1e200, -1e200], 1)
