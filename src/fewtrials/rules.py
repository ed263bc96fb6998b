"""The default strategy's rules of thumb: every number that was chosen or fitted, and not derived.

Sizes that only trade time against rounding stand beside their code. Priors are log-normal, and are given as
(median, standard deviation of the log).
"""

from dataclasses import dataclass

LogNormal = tuple[float, float]


@dataclass(frozen=True)
class Priors:
    """Of the Gaussian process. Variances are in squares of a typical difference between variants."""

    shared: tuple[LogNormal, ...] = ((0.4, 1.0), (0.7, 1.0), (0.08, 1.0))  # from broad trends to fine detail
    own: LogNormal = (0.2, 0.4)  # what a variant shares with no other
    noise: LogNormal = (0.03, 1.5)
    block: LogNormal = (0.1, 1.5)  # the variance that the blocks' medians show is added to this
    category_decay: float = 0.5  # the distance expected between two levels
    numeric_decay: float = 1.0  # and between the ends of a numeric factor
    step_decay: float = 0.15  # and between two of its few levels, whatever lies between them
    described_decay: tuple[float, float] = (0.5, 0.2)  # a category's, shared by descriptors and its label
    decay_spread: float = 0.8  # of the log of each factor's decay
    clear_gain: float = 3.0  # in log likelihood, for which a link or descriptors are taken up
    # A link's straight part is at least this share of the best's lead on the median, and this multiple of
    # `within` and of the noise.
    straight: tuple[float, float] = (0.25, 3.0)
    strong_factors: int = 6  # with more, each counts for less, or all variants would look unrelated


@dataclass(frozen=True)
class NoiseRules:
    level: float = 1e-4  # a stated sigma is set aside when repeats scatter more than this chance allows
    unequal: float = 0.15  # the chance that variants differ in their noise
    skew_level: float = 0.04  # the chance of taking one of two normal arms for skewed, on a given side
    lopsided: float = 1.5  # and its other side must reach this much further, or two values would pass
    exact_values: tuple[int, int] = (3, 5)  # different values that repeat exactly, before there is no noise
    slip_freedom: int = 10  # repeats before a wild run is pointed out


@dataclass(frozen=True)
class RateRules:
    """In log odds."""

    spread: LogNormal = (0.3, 0.8)  # between variants
    least_spread: float = 0.1  # so that no amount of agreement rules out a variant that differs
    typical_gap: float = 0.2
    variation: LogNormal = (0.025, 1.25)  # of one variant from block to block
    caution: float = 0.9  # the quantile of that variation which a verdict allows for
    unseen_variation: tuple[float, float] = (0.04, 0.1)  # its limits while one block cannot show it


@dataclass(frozen=True)
class Hidden:
    """A kind of outcome that has not shown yet. Its risk after n runs is chance x (1 - share)^n."""

    chance: float  # that there is one
    share: float  # of runs, at least, that it would have; more if a rarer one could not change the verdict
    reach: float = float("inf")  # the furthest that it lies, in standard deviations of the noise


@dataclass(frozen=True)
class VerdictRules:
    few: int = 32  # among so few variants, a measured rival must lose on its own results
    widths: tuple[float, ...] = (0.15, 1.0, 7.5)  # gaps that such a duel is tuned to, over the typical one
    width_shares: tuple[float, ...] = (0.15, 0.7, 0.15)
    watched: int = 8  # the leader and its nearest rivals, whose noise must be checked
    ordinary: Hidden = Hidden(0.25, 0.086, 30)  # behind repeats that look normal: 18 settle it at 95%
    exact: Hidden = Hidden(0.25, 0.19)  # behind repeats that agree exactly: 8
    suspect: Hidden = Hidden(0.5, 0.025, 100)  # behind a variant that is stuck on one value, or skewed: 90
    flat: Hidden = Hidden(1.0, 0.02)  # among variants never run, while all others look alike
    unforeseen: float = 1.5  # the least risk of those never run: this, times their share, over the number run
    single_run: float = 0.1  # the least risk while the leader, or one of a few variants, has only one run
    alike_share: float = 0.8  # of its runs, in which an outcome that has had one value must keep it
    loss_level: float = 0.01  # the chance below which the leader's failed runs are too many
    # The log odds that a variant never run beats the leader, by the features in `search/default/untried.py`.
    # `python -m benchmarks.corpus fit` fits them again.
    untried: tuple[float, ...] = (-0.33, 2.05, -0.48, 0.45)
    untried_in_ranges: tuple[float, ...] = (-2.09, 1.44, -0.96, 0.75, 1.89)  # `benchmarks.campaigns fit`
    range_levels: int = 5  # the variants that a range counts for


@dataclass(frozen=True)
class PlanRules:
    batch: tuple[int, int] = (8, 48)  # unasked; smaller batches save a few runs, for more trips to the bench
    near_verdict: float = 0.15  # the risk below which the runs that check the noise come first
    failure_penalty: float = 2.0  # the log of the factor by which a failed run lowers its variant's worth
    failing_share: float = 0.9  # of its runs, from which a region is given no more
    plateau: float = 0.15  # a result such as <0.5 stands for one this far beyond, in typical differences
    check_share: float = 0.2  # while earning, of the runs that go to what a verdict waits for
    doubt: float = 1.5  # standard deviations by which a lead may yet move
    forecast: tuple[float, float, float] = (2.0, 0.4, 0.3)  # effort, overlap and surprises; see `runs_to_go`
    forecast_height: tuple[float, float, float] = (0.22, 2.45, 0.75)  # likewise
    forecast_range: float = 2.2  # the factor within which 4 forecasts of 5 hold
    even_traffic: tuple[float, float] = (0.1, 0.02)  # split evenly while searching, and while earning
    new_traffic: tuple[float, float] = (0.3, 0.1)  # likewise, the most kept for variants with no trials yet


@dataclass(frozen=True)
class ControlRules:
    gaps: tuple[float, ...] = (0.007, 0.065, 0.2, 1.0)  # that intervals are tuned to, in standard deviations
    gap_shares: tuple[float, ...] = (0.1, 0.76, 0.1, 0.04)
    event_freedom: float = 2.0  # degrees of freedom for each of the rare large values behind a variance
    unseen: float = 12.0  # an arm that has had none of them may have ones so many times the other's
    plain_skew: float = 3.0  # rows that show more than this skewness have rare large values
    pooled_freedom: float = 12.0  # the most that an arm with few runs has by the noise of all arms
    pooled_gain: float = 3.0  # and as a multiple of its own
    beaten_share: float = 0.25  # of its traffic, that the control keeps once a screen's leader has beaten it
    contenders: int = 4  # the best variants, each of which is tried as the one to ship
    doubt: float = 0.75  # standard errors by which a forecast lets a lead move
    alarm: float = 0.004  # the chance that a true split, or a true covariate, is ever objected to
    # Of a broken share's log odds.
    tilts: tuple[float, ...] = (0.004, 0.012, 0.03, 0.06, 0.11, 0.18, 0.35, 0.9, 2.5)
    doubtful: float = 1.5  # standard errors short of its share, from which an arm may have lost visitors
    absent: float = 10.0  # a variant that had none of so many expected visitors in a block was not running


PRIORS, NOISE, RATES = Priors(), NoiseRules(), RateRules()
VERDICT, PLANS, CONTROL = VerdictRules(), PlanRules(), ControlRules()
# In a range, points may lie as close as one likes, so none has much of its own and the curve has more detail.
RANGE_PRIORS = Priors(own=(3e-4, 2.0), noise=(1e-3, 3.0), category_decay=1.0, numeric_decay=3.0)
