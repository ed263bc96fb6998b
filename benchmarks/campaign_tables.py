"""Running a part's replays, and printing its table."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed


def seeds_of(options):
    return range(options.first_seed, options.first_seed + options.seeds)


def each(options, function, jobs):
    return Parallel(options.workers)(delayed(function)(*job) for job in jobs)


def with_error(values):
    values = pd.Series(values, dtype=float).dropna()
    if values.empty:
        return ""
    digits = 0 if values.abs().mean() >= 100 else 1 if values.abs().mean() >= 10 else 2
    return f"{values.mean():.{digits}f} ± {values.sem():.{digits}f}".removesuffix(" ± nan")


def show(rows, by, figures):
    """A line for each group, with the mean and standard error of each figure."""
    groups = rows.groupby(by, sort=False)
    table = groups[figures].agg(with_error)
    table.insert(0, "replays", groups.size())
    print(table.to_string(), flush=True)


def ratio(ours, theirs):
    """Of the means of paired figures, with its standard error by the delta method."""
    value = ours.mean() / theirs.mean()
    return f"{value:.3f} ± {np.abs((ours - value * theirs).sem() / theirs.mean()):.3f}".removesuffix(" ± nan")
