"""gbstats's sequential intervals, at its defaults. It needs NumPy 1, so it runs under a Python of its own.

Reads an array of (count, sum, sum of squares) by arm and look, and writes rows of lows and highs.
"""

import io
import sys

import numpy as np
from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
from gbstats.models.statistics import ProportionStatistic, SampleMeanStatistic


def statistic(count, total, squares):
    if total == squares:
        return ProportionStatistic(n=int(count), sum=total)
    return SampleMeanStatistic(n=int(count), sum=total, sum_squares=squares)


def interval(variant, control, config):
    test = SequentialTwoSidedTTest(statistic(*control), statistic(*variant), config)
    # These are the cases in which compute_result, which is far slower, gives no interval.
    if not control[1] or test._has_zero_variance():
        return -np.inf, np.inf
    return test.confidence_interval


if __name__ == "__main__":
    looks, config = (
        np.load(io.BytesIO(sys.stdin.buffer.read())),
        SequentialConfig(difference_type=sys.argv[1]),
    )
    ends = np.array([interval(*look, config) for look in looks.T.tolist()]).T
    sys.stdout.buffer.write(ends.tobytes())
