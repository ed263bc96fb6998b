"""The points that the rows of a user's table stand for."""

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.space.factor import Factor
from fewtrials.tables.table import Table


def read_factor(table: Table, factor: Factor) -> Floats:
    """Each row's setting. A number that is none of the levels is kept as it was given."""
    if not factor.numeric:
        return factor.values[table.match(factor.name, factor.levels)]
    codes = table.match(factor.name, factor.levels, missing=-1)
    values = factor.values[codes]
    if (codes < 0).any():
        values[codes < 0] = table.take(codes < 0).numbers(factor.name)
    if np.isnan(values).any():
        where = table.where(int(np.isnan(values).argmax()), factor.name)
        raise InputError(f"In {where}: the cell is blank. Fill in the setting, or remove the row.")
    return values
