"""Running totals, kept as runs that always add up to the latest ones.

The growth between two looks is no sample of its own, since earlier users go on converting. So totals are kept
whole, and cut into periods only where the split of the traffic changes, which would otherwise mislead.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtrc

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.intake.looks import Look, looks_in
from fewtrials.record.intake.matching import Old
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.periods import blocks_of
from fewtrials.record.points import points_to_json
from fewtrials.record.runs import LABELLED, NONE, State

# A split has changed if this share of the traffic has moved, and chance is at most this likely to move it.
LEAST_SHIFT, SHIFT_LEVEL = 0.02, 1e-6
# Sums that agree to this share of their size differ by rounding alone.
ROUNDING = 1e-9
COUNT, SUM, SQUARES = range(3)


@dataclass
class Totals:
    """What a table of totals came to. The lists hold its rows' numbers."""

    looks: int = 0
    count: int = 0  # of all the study's outcomes afterwards
    known: int = 0
    stale: list[int] = field(default_factory=list)  # older than the totals that the study has
    lacking: list[int] = field(default_factory=list)  # in a look that lacks an sd or an outcome
    revised: list[int] = field(default_factory=list)
    late: list[int] = field(default_factory=list)
    cut: list[int] = field(default_factory=list)  # the split changed here, and a period begins
    uncut: list[int] = field(default_factory=list)  # it changed, but the periods cannot be told apart
    restarted: bool = False


def totals_entry(ledger: Ledger, rows: Rows, others: list[str], old: Old) -> tuple[Body | None, Totals]:
    if not ledger.settings.trials:
        raise InputError(
            "Running totals need a study of counts, with rate=(successes, trials) or count= and sd=. "
            "For exports that repeat their users, make it with unit=."
        )
    if old == "again":
        raise InputError("Running totals count once, so leave out again.")
    cause = "a running total must be a plain number. Mend or remove the row."
    rows.table.refuse(np.count_nonzero(rows.mark, axis=1) > 0, None, cause)
    periods, bodies = _Periods(ledger, rows), []
    told = periods.told
    for look in looks_in(ledger, rows, others):
        if look.known:
            told.known += len(look.rows)
        elif look.stale:
            told.stale += rows.table.row_numbers[look.rows].tolist()
        elif body := periods.take(look):
            bodies.append(body)
    told.looks, told.count = len(bodies), int((periods.earlier + periods.sums[-1])[:, 0, COUNT].sum())
    told.restarted = ledger.has_evidence and any(body.get("corrects") for body in bodies)
    return {"looks": bodies} if bodies else None, told


class _Periods:
    """`sums` has, for each period, variant and outcome, the count and the sums of deviations and squares."""

    def __init__(self, ledger: Ledger, rows: Rows) -> None:
        self.ledger, self.rows, self.told, runs = ledger, rows, Totals(), ledger.runs
        self.responses, self.proving = ledger.settings.measured, ledger.settings.model != "auto"
        self.rates = np.array([response.rate for response in self.responses])
        self.spreads = np.array([response.sd is not None for response in self.responses])
        self.sds = [runs.columns.index(response.sd) for response in self.responses if response.sd]
        # Deviations from one of the means keep their digits when all lie near 1e9.
        means = np.vstack([rows.value, runs.value])[:, : len(self.rates)]
        self.origin = np.zeros(len(self.rates))
        for place in np.flatnonzero(~self.rates & ~np.isnan(means).all(axis=0)):
            self.origin[place] = means[np.isnan(means[:, place]).argmin(), place]
        ends = [(0, 1) if one.rate else one.bounds or (-np.inf, np.inf) for one in self.responses]
        self.lows, self.highs = np.array(ends).T

        done = np.flatnonzero((runs.state == State.DONE) & (runs.count > 0))
        blocks, period = numbered(blocks_of(ledger, done))
        variant = rows.variants[runs.point[done]]
        self.points = rows.points[np.unique(rows.variants, return_index=True)[1]]
        sums = np.zeros((max(len(blocks), 1), len(self.points), len(self.rates), 3))
        np.add.at(sums, (period, variant), self._sums(runs.count[done], runs.value[done]))
        self.sums: list[Floats] = list(sums)
        self.earlier = sums[:-1].sum(axis=0)  # of all periods but the last
        self.held: list[dict[int, list[int]]] = [{} for _ in self.sums]  # the runs of each period's variants
        for row, at, one in zip(done.tolist(), period.tolist(), variant.tolist(), strict=True):
            self.held[at].setdefault(one, []).append(row)
        self.size, self.extra = runs.size, int(runs.number.min(initial=LABELLED))
        self.waiting, self.last = runs.pending, ledger.looks[-1]["label"] if ledger.looks else None

    def take(self, look: Look) -> Body | None:
        rows, told, numbers = self.rows, self.told, self.rows.table.row_numbers[look.rows]
        variants, before = rows.variant[look.rows], self.earlier + self.sums[-1]
        given = self._sums(rows.count[look.rows], rows.value[look.rows])
        missing, grown = np.isnan(given[..., SUM]), given[:, 0, COUNT] != before[variants, 0, COUNT]
        # All variants' totals must be as of one time, and all of a variant's outcomes out of one count.
        uneven = rows.without_sd[look.rows].any() and (missing.any(axis=0) != missing.all(axis=0)).any()
        if uneven or missing.all(axis=1).any() or self._has_had(variants, missing & grown[:, None]):
            told.lacking += numbers.tolist()
            return None
        totals = before.copy()
        totals[variants] = np.where((missing & ~grown[:, None])[..., None], before[variants], given)
        growth = totals - before
        sound, fallen = self._possible(growth, totals), self._fallen(growth, totals)
        told.revised += numbers[fallen[variants]].tolist()
        told.late += numbers[(~sound & ~fallen & ~np.isnan(before).any(axis=(1, 2)))[variants]].tolist()

        current, more = self.sums[-1][:, 0, COUNT], growth[:, 0, COUNT]
        further = (
            len(variants) > 1
            and current[variants].any()
            and more.any()
            and not (look.label and look.label == self.last)
        )
        shifted = further and (more >= 0).all() and _shifted(current, more)
        opens = further and (shifted or self.proving or self.last is None) and (sound & ~fallen).all()
        if shifted:
            (told.cut if opens else told.uncut).append(int(numbers[0]))
        if opens:
            self.earlier = before
            self.sums.append(np.zeros_like(before))
            self.held.append({})
        changed = ~self._nothing(growth, totals) | (np.isnan(before) & ~np.isnan(totals)).any(axis=(1, 2))
        body = self._body(look, self._share_out(totals, changed, more != 0))
        self.last = look.label
        return body

    def _has_had(self, variants: Ints, outcomes: Mask) -> bool:
        """Whether any period holds one of these outcomes of these variants."""
        held = (sums[variants][outcomes] for sums in reversed(self.sums))
        return bool(outcomes.any()) and any(((x[:, COUNT] > 0) & ~np.isnan(x[:, SUM])).any() for x in held)

    def _share_out(self, totals: Floats, changed: Mask, grown: Mask) -> list[tuple[int, int]]:
        """Gives each variant's last period what the others leave, joining periods until that is possible."""
        while True:
            last, rest = len(self.sums) - 1, totals - self.earlier
            period = np.full(len(totals), last)
            for variant in np.flatnonzero(changed & ~grown & (self.sums[-1][:, 0, COUNT] <= 0)).tolist():
                own = np.array([sums[variant] for sums in self.sums])
                period[variant] = last - (own[::-1, 0, COUNT] > 0).argmax()
                rest[variant] = totals[variant] - np.delete(own, period[variant], axis=0).sum(axis=0)
            if not last or (self._possible(rest, totals) | ~changed).all():
                break
            self.sums[-2:] = [self.sums[-2] + self.sums[-1]]
            self._add_up_earlier()
            for variant, runs in self.held.pop().items():
                self.held[-1].setdefault(variant, []).extend(runs)
                changed[variant] = True
        cells = list(zip(period[changed].tolist(), np.flatnonzero(changed).tolist(), strict=True))
        for at, variant in cells:
            self.sums[at][variant] = rest[variant]
        if (period < last).any():
            self._add_up_earlier()
        return cells

    def _add_up_earlier(self) -> None:
        self.earlier = np.array(self.sums)[:-1].sum(axis=0)

    def _body(self, look: Look, cells: list[tuple[int, int]]) -> Body:
        """The runs of the last period all take the look's name. One that was joined to another is emptied."""
        rows, last = self.rows, len(self.sums) - 1
        cells = sorted({*cells, *((last, variant) for variant in self.held[last] if look.label and cells)})
        written = [
            (row, period, variant, not turn)
            for period, variant in cells
            for turn, row in enumerate(self.held[period].get(variant, [NONE]))
        ]
        row, period, variant, first = np.array(written, np.int64).reshape(-1, 4).T
        sums = np.reshape([self.sums[at][one] for _, at, one, _ in written], (-1, *self.earlier.shape[1:]))
        count, value = self._values(sums * first[:, None, None])
        # Totals that were not cut are kept to the digit.
        given = look.rows[np.searchsorted(rows.variant[look.rows], variant).clip(max=len(look.rows) - 1)]
        uncut = (rows.variant[given] == variant) & (rows.count[given] == count)
        value = np.where(uncut[:, None] & ~np.isnan(rows.value[given]), rows.value[given], value)
        new = np.flatnonzero(row == NONE)
        for place in new.tolist():
            self.held[period[place]][int(variant[place])] = [self.size]
            self.size += 1
        self.extra -= len(new)
        answered = np.isin(rows.variants[self.ledger.runs.point[self.waiting]], rows.variant[look.rows])
        closed, self.waiting = self.waiting[answered], self.waiting[~answered]
        body: Body = {
            "look": {"label": look.label, "digest": look.digest},
            "points": points_to_json(self.ledger.space.factors, self.points[variant]),
            "point": np.arange(len(row)),
            "value": dict(zip(self.ledger.runs.columns, value.T, strict=True)),
            "count": count,
            "row": row,
            "number": self.extra + np.arange(len(new))[::-1],
            "replaces": closed,
            "corrects": self.proving and len(new) < len(row),
        }
        return body | ({"renames": np.flatnonzero(period == last)} if look.label else {})

    def _sums(self, count: Ints, value: Floats) -> Floats:
        sizes = count[:, None] + np.zeros(len(self.rates))
        outcomes = value[:, : len(self.rates)] - self.origin
        sums = np.where(self.rates, outcomes, sizes * outcomes)
        squares = sums**2 / sizes.clip(1)
        squares[:, self.spreads] += (sizes[:, self.spreads] - 1).clip(0) * np.nan_to_num(
            value[:, self.sds]
        ) ** 2
        return np.stack([sizes, sums, squares], axis=-1)

    def _values(self, sums: Floats) -> tuple[Ints, Floats]:
        sizes, total, squares = np.moveaxis(sums, -1, 0)
        value = np.full((len(sums), len(self.ledger.runs.columns)), np.nan)
        value[:, : len(self.rates)] = np.where(self.rates, total, total / sizes.clip(1) + self.origin)
        scatter = (squares - total**2 / sizes.clip(1)).clip(0)
        value[:, self.sds] = np.sqrt(scatter / (sizes - 1).clip(1))[:, self.spreads]
        return sizes[:, 0].astype(np.int64), value

    def _nothing(self, sums: Floats, totals: Floats) -> Mask:
        squares = totals[..., SQUARES]
        sizes = np.stack([np.zeros_like(squares), np.sqrt(squares * totals[..., COUNT]), squares], axis=-1)
        slack = np.where(self.rates[:, None], [0, 0, np.inf], ROUNDING * sizes)
        return np.asarray(~(np.abs(sums) > slack).any(axis=(1, 2)))

    def _possible(self, sums: Floats, totals: Floats) -> Mask:
        """For each variant, whether some outcomes could have these sums."""
        sizes, total, squares = np.moveaxis(sums, -1, 0)
        mean, scatter = total / sizes.clip(1) + self.origin, squares - total**2 / sizes.clip(1)
        slack = ROUNDING * totals[..., SQUARES]
        spread = ~self.spreads | ((scatter >= -slack) & ((sizes > 1) | (scatter <= slack)))
        possible = (self.lows <= mean) & (mean <= self.highs) & spread | np.isnan(totals[..., SUM])
        return np.where(
            sizes[:, 0] == 0, self._nothing(sums, totals), (sizes[:, 0] > 0) & possible.all(axis=1)
        )

    def _fallen(self, growth: Floats, totals: Floats) -> Mask:
        """A sum of means may fall by chance, unless its growth was to be far above its noise."""
        more, sizes = growth[..., COUNT], totals[..., COUNT].clip(1)
        mean = totals[..., SUM] / sizes
        noise = np.sqrt((totals[..., SQUARES] / sizes - mean**2).clip(0))
        sure = self.rates | (
            self.spreads & ((mean + self.origin) * np.sqrt(more.clip(0)) >= 5 * noise * (more > 0))
        )
        less = (
            growth[..., SUM] + more * self.origin
            < -ROUNDING * sizes * np.abs(mean + self.origin) * ~self.rates
        )
        return np.asarray(((more < 0) | (sure & less)).any(axis=1))


def _shifted(before: Floats, more: Floats) -> bool:
    table = np.array([before, more])[:, before + more > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    moved = np.abs(before / before.sum() - more / more.sum()).sum() / 2
    chance = chdtrc(max(table.shape[1] - 1, 1), ((table - expected) ** 2 / expected).sum())
    return bool(moved > LEAST_SHIFT and chance < SHIFT_LEVEL)
