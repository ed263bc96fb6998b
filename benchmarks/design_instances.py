"""Candidate sets for the design benchmarks, built on demand."""

from itertools import combinations, combinations_with_replacement

import numpy as np

from fewtrials.space.points import grid_codes


def gaussian(size, width):
    return np.random.default_rng(0).standard_normal((size, width))


def sphere(size, width):
    rows = gaussian(size, width)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def quadratic(levels, factors):
    grid = np.linspace(-1, 1, levels)[grid_codes([levels] * factors)]
    products = [grid[:, i] * grid[:, j] for i, j in combinations_with_replacement(range(factors), 2)]
    return np.ascontiguousarray(np.column_stack([np.ones(len(grid)), grid, *products]))


def interactions(factors):
    grid = 2.0 * grid_codes([2] * factors) - 1
    products = [grid[:, i] * grid[:, j] for i, j in combinations(range(factors), 2)]
    return np.ascontiguousarray(np.column_stack([np.ones(len(grid)), grid, *products]))


def polynomial(degree, size):
    return np.vander(np.linspace(-1, 1, size), degree + 1, increasing=True)


STANDARD = {
    "Gaussian 1e3 x 10": lambda: gaussian(1000, 10),
    "Gaussian 1e4 x 20": lambda: gaussian(10_000, 20),
    "Gaussian 1e5 x 20": lambda: gaussian(100_000, 20),
    "Gaussian 1e5 x 50": lambda: gaussian(100_000, 50),
    "Gaussian 1e6 x 20": lambda: gaussian(1_000_000, 20),
    "Sphere 1e4 x 20": lambda: sphere(10_000, 20),
    "Quadratic 21^3": lambda: quadratic(21, 3),
    "Quadratic 11^5": lambda: quadratic(11, 5),
    "Quadratic 3^8": lambda: quadratic(3, 8),
    "Degree 10, 2,001 points": lambda: polynomial(10, 2001),
}
# Tiny, wide, heavy-tailed, repeated, finely gridded and ill-conditioned.
AWKWARD = {
    "Gaussian 30 x 3": lambda: gaussian(30, 3),
    "Gaussian 2e4 x 120": lambda: gaussian(20_000, 120),
    "Student t(2) 1e5 x 15": lambda: np.random.default_rng(0).standard_t(2, (100_000, 15)),
    "Log-normal 1e5 x 15": lambda: np.exp(gaussian(100_000, 15)),
    "81 rows, copied to 2e5": lambda: quadratic(3, 4)[np.random.default_rng(0).integers(0, 81, 200_000)],
    "Quadratic 501^2": lambda: quadratic(501, 2),
    "2^12 with pairs": lambda: interactions(12),
    "Degree 5, 2e5 points": lambda: polynomial(5, 200_001),
    "Degree 30, 2,001 points": lambda: polynomial(30, 2001),
}
MILLION = {
    "Gaussian 1e6 x 20": STANDARD["Gaussian 1e6 x 20"],
    "The same in float32": lambda: gaussian(1_000_000, 20).astype(np.float32),
    "The same by columns": lambda: np.asfortranarray(gaussian(1_000_000, 20)),
    "Correlated 1e6 x 20": lambda: gaussian(1_000_000, 20).cumsum(axis=1),
    "Quadratic 16^5": lambda: quadratic(16, 5),
    "Quadratic 101^3": lambda: quadratic(101, 3),
    "Quadratic 7^7": lambda: quadratic(7, 7),
}
EIGENVALUE = {
    "Gaussian 5e3 x 10": lambda: gaussian(5000, 10),
    **{name: STANDARD[name] for name in ("Gaussian 1e4 x 20", "Sphere 1e4 x 20", "Quadratic 21^3")},
}
PAIRS = {
    "Gaussian 1e3 x 10": STANDARD["Gaussian 1e3 x 10"],
    "Gaussian 5e3 x 20": lambda: gaussian(5000, 20),
    "Quadratic 3^5": lambda: quadratic(3, 5),
}
