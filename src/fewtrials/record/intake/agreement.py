"""What a row of a table says that differs from the run that it speaks of, and what it only adds."""

from typing import NamedTuple

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.record.intake.digits import same_value
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import paired
from fewtrials.record.runs import GIVEN_UP, NONE, State, states_of
from fewtrials.space.space import Space

# A setting may miss its plan by this share of its range, and still be that run.
NEAR_PLAN = 0.1
# A row without a number is tried against so many of the planned runs that lie nearest.
NEAREST_TRIED = 32


class Agreement(NamedTuple):
    differs: Mask  # in a value, a count or a block; settings are not compared
    fills: Mask  # it has something where the run has a blank


def agreement(ledger: Ledger, rows: Rows, ours: Ints, theirs: Ints, same: Mask | None = None) -> Agreement:
    """`same` says which values are equal, where rounding is to be allowed for."""
    runs = ledger.runs
    value, mark = rows.value.take(ours, axis=0), rows.mark.take(ours, axis=0)
    held, held_mark = runs.value.take(theirs, axis=0), runs.mark.take(theirs, axis=0)
    given, known = ~np.isnan(value), ~np.isnan(held)
    equal = (same_value(held, value) if same is None else same) & (mark == held_mark)
    said = given | (mark == GIVEN_UP)
    # A result that was taken back as failed does not return with its old sheet.
    taken_back = (held_mark == GIVEN_UP) & runs.corrected[theirs, None]
    differs = (said & (known | taken_back) & ~equal).any(axis=1)
    blocks = rows.block[ours], runs.block[theirs]
    elsewhere = (blocks[0] != blocks[1]) & (np.minimum(*blocks) != NONE)
    done = (rows.state[ours] == State.DONE) & (runs.state[theirs] == State.DONE)
    differs |= done & (elsewhere | (rows.count[ours] != runs.count[theirs]))
    return Agreement(differs, (said & ~known & ~equal).any(axis=1))


def merge(ledger: Ledger, rows: Rows, ours: Ints, theirs: Ints) -> None:
    """Gives the rows' blanks what their runs hold."""
    runs, outcomes = ledger.runs, len(ledger.settings.measured)
    answered = (runs.state[theirs] == State.DONE) | (runs.state[theirs] == State.FAILED)
    ours, theirs = ours[answered], theirs[answered]
    blank, undone = np.isnan(rows.value[ours]) & (rows.mark[ours] == 0), rows.state[ours] != State.DONE
    value = rows.value[ours] = np.where(blank, runs.value[theirs], rows.value[ours])
    mark = rows.mark[ours] = np.where(blank, runs.mark[theirs], rows.mark[ours])
    rows.state[ours] = states_of(value[:, :outcomes], mark[:, :outcomes])
    done = rows.state[ours] == State.DONE
    rows.value[ours[~done]] = np.nan
    rows.count[ours[done & undone]] = runs.count[theirs[done & undone]]
    rows.block[ours] = np.where(rows.block[ours] == NONE, runs.block[theirs], rows.block[ours])


def strayed(space: Space, rows: Rows, points: Ints, planned: Ints) -> Mask:
    """A setting may miss its plan, but one that has become another candidate is more likely a slip."""
    other: Mask = rows.variants[points] != rows.variants[planned]
    made, meant = rows.points[points[other]], rows.points[planned[other]]
    ranged = [factor.continuous for factor in space.factors]
    far = (np.abs(_in_spans(space, made) - _in_spans(space, meant)) > NEAR_PLAN).any(axis=1)
    made[:, ranged] = meant[:, ranged]
    changed = ~np.isclose(space.intended(made), space.intended(meant), 0, 0, equal_nan=True).all(axis=1)
    other[other] = far | (changed & space.within(made))
    return other


def answering(space: Space, rows: Rows, loose: Ints, planned: Ints) -> Ints:
    """As many pairs as can be of a row and a planned point that it is a run of, as rows of positions."""
    pairs = paired(rows.variant[loose], rows.variants[planned])
    ranged = np.array([factor.continuous for factor in space.factors])
    ours, theirs = np.delete(np.arange(len(loose)), pairs[0]), np.delete(np.arange(len(planned)), pairs[1])
    if not (ranged.any() and len(ours) and len(theirs)):
        return pairs
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching
    from scipy.spatial import KDTree

    points = rows.points[np.r_[rows.point[loose[ours]], planned[theirs]]]
    levels = [
        f.codes(f.intended(x)) for f, x in zip(space.factors, points.T, strict=True) if not f.continuous
    ]
    places = np.column_stack([_in_spans(space, points), *levels])
    tree, turns = KDTree(places[len(ours) :]), range(1, min(len(theirs), NEAREST_TRIED) + 1)
    gaps, near = map(
        np.asarray, tree.query(places[: len(ours)], turns, p=np.inf, distance_upper_bound=NEAR_PLAN)
    )
    row, turn = np.nonzero(np.isfinite(gaps))
    # Each row may also go unpaired, at a cost above that of any pair.
    alone = np.arange(len(ours))
    costs = coo_array(
        (
            np.r_[1 + gaps[row, turn], np.full(len(alone), 3)],
            (np.r_[row, alone], np.r_[near[row, turn], len(theirs) + alone]),
        )
    )
    each, plan = min_weight_full_bipartite_matching(costs.tocsr())
    return np.hstack([pairs, [ours[each[plan < len(theirs)]], theirs[plan[plan < len(theirs)]]]])


def _in_spans(space: Space, points: Floats) -> Floats:
    """The settings of the ranges, each as a share of its own span."""
    columns = [np.zeros(len(points))]
    for factor, column in zip(space.factors, points.T, strict=True):
        if factor.range and factor.continuous:
            scale = np.log if factor.range.log else np.asarray
            shares = scale(column) / (scale(factor.range.high) - scale(factor.range.low))
            columns.append(np.nan_to_num(shares * (1 - 1e-9), nan=-1e30))
    return np.column_stack(columns)
