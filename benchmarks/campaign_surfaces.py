"""Generated surfaces whose optimum is known exactly.

A shape is a loss of z, a run's offset from the optimum, scaled so that its median length is 1. It is 0 at
z = 0 and nowhere less. Its generator is seeded afresh for each call, so it always draws the same numbers.
"""

from dataclasses import replace
from zlib import crc32

import numpy as np
from scipy.special import expit

from benchmarks.campaign_problems import Surface, numbered


def length(z):
    return np.linalg.norm(z, axis=1)


def direction(z, rng):
    axis = rng.normal(size=z.shape[1])
    return axis / np.linalg.norm(axis)


def turned(z, rng):
    return z @ np.linalg.qr(rng.normal(size=(z.shape[1],) * 2))[0]


def bowl(z, rng):
    return length(turned(z, rng) * rng.lognormal(0, 0.5, z.shape[1])) ** 2


def hill(z, rng):
    return -np.expm1(-bowl(z, rng) / rng.uniform(0.4, 1) ** 2)


def few_matter(z, rng):
    return hill(z * np.where(np.arange(z.shape[1]) < rng.integers(1, 4), 1.5, 0.1), rng)


def peaks(z, rng):
    """The lesser peaks are often the wider ones."""
    lesser = [
        rng.uniform(0.6, 0.92) * (1 - hill(z - direction(z, rng) * rng.uniform(0.6, 1.4), rng))
        for _ in range(3)
    ]
    return 1 - np.max([1 - hill(1.3 * z, rng), *lesser], axis=0)


def ridge(z, rng):
    along = z @ (axis := direction(z, rng))
    return -np.expm1(-0.4 * along**2 - 4 * length(z - np.outer(along, axis)) ** 2)


def cliff(z, rng):
    """Everything fails just beyond the optimum."""
    return np.where(z @ direction(z, rng) > rng.uniform(0.1, 0.3), 1.2, hill(0.7 * z, rng))


def plateau(z, rng):
    return expit((length(z) - rng.uniform(0.5, 0.8)) / 0.1) * (length(z) > 0.2)


def waves(z, rng):
    frequencies = rng.normal(0, rng.uniform(1.5, 3.5), (z.shape[1], 12))
    return (1 - np.cos(z @ frequencies)).mean(axis=1)


def ripples(z, rng):
    return length(z) ** 2 + rng.uniform(0.1, 0.3) * (1 - np.cos(z * np.sqrt(z.shape[1]) * 9)).mean(axis=1)


def banana(z, rng):
    z = turned(z, rng) * np.sqrt(z.shape[1])
    return np.log1p((z**2).mean(axis=1) + 8 * ((z[:, 1:] - z[:, :-1] ** 2) ** 2).sum(axis=1) / z.shape[1])


def bottleneck(z, rng):
    """The worst factor decides, and too little costs more than too much."""
    return np.maximum(-z * rng.uniform(1, 3, z.shape[1]), z * rng.uniform(0.2, 1, z.shape[1])).max(axis=1)


def terraces(z, rng):
    return np.floor(np.sqrt(bowl(z, rng)) * (steps := rng.integers(4, 9))) / steps


def windows(z, rng):
    """A yield that needs every factor inside its own window."""
    widths = rng.uniform(0.8, 2, z.shape[1]) / z.shape[1] ** 0.25
    return 1 - (1 / (1 + (z / widths) ** 4)).prod(axis=1)


def blow_up(z, rng):
    """A long tail of bad values, as when training diverges."""
    return bowl(z, rng) + np.expm1(3 * (z @ direction(z, rng) - 0.3).clip(0, 2))


def spike(z, rng):
    """A narrow optimum on the flank of a broad hill."""
    broad = rng.uniform(0.7, 0.9) * (1 - hill(0.7 * (z - 0.5 * direction(z, rng)), rng))
    return 1 - np.maximum(broad, np.exp(-((length(z) / 0.3) ** 2)))


def series(z, rng):
    """A product that forms and then decays, at rates that two directions set."""
    progress, selectivity = (z @ direction(z, rng) * rng.uniform(1, 3) for _ in range(2))
    return 1 - np.exp(progress + 1 - np.exp(progress) - selectivity**2 / 2 - 0.2 * length(z) ** 2)


def cusp(z, rng):
    return length(turned(z, rng) * rng.lognormal(0, 0.4, z.shape[1])) ** rng.uniform(0.8, 1.3)


def crater(z, rng):
    """A ring of good settings, which tilts."""
    centre = direction(z, rng) * (radius := rng.uniform(0.3, 0.7))
    return -np.expm1(-3 * (length(z - centre) - radius) ** 2 - 0.3 * length(z) ** 2)


def additive(z, rng):
    """Each factor has a lopsided curve of its own, with a second dip."""
    scaled = z * np.sqrt(z.shape[1]) * rng.uniform(0.7, 2, z.shape[1])
    curves = np.tanh(scaled * np.where(scaled > 0, 1, 0.5)) ** 2 * (1 - 0.5 * np.exp(-((scaled - 2) ** 2)))
    return curves @ rng.dirichlet(np.ones(z.shape[1]))


def kinks(z, rng):
    return np.abs(turned(z, rng)) @ rng.dirichlet(np.ones(z.shape[1]))


def twins(z, rng):
    """Two basins of one width, the second a little shallower."""
    return np.minimum(length(z) ** 2, length(z - direction(z, rng)) ** 2 + rng.uniform(0.05, 0.2))


def warped(z, rng):
    """Steep on one side and flat on the other, as a learning rate is on a straight scale."""
    return np.tanh(length(np.expm1(z * rng.choice([-2, 2], z.shape[1]))) ** 2 / 4)


def named(*shapes):
    return {shape.__name__: shape for shape in shapes}


FITTING = named(bowl, hill, few_matter, peaks, ridge, cliff, plateau)
FITTING |= named(waves, ripples, banana, bottleneck, terraces, windows, blow_up)
APART = named(series, cusp, crater, additive, kinks, twins, warped)
SHAPES = FITTING | APART | named(spike)


def generated(family, seed):
    """Of every four, two have ranges alone, one also has categories, and one a mixture of three parts."""
    key = [crc32(family.encode()), seed]
    rng, shape = np.random.default_rng([*key, 0]), SHAPES[family]
    levels = list("ABCDE"[: rng.integers(2, 6)]) if seed % 4 == 1 else []
    mixture = (["x0", "x1", "x2"], 100) if seed % 4 == 3 else None
    size = rng.choice([3, 4, 6, 8] if mixture else [1, 2, 3, 4, 6, 8, 10])
    ranges, batch = numbered(size, 0, 100), 12 if size <= 3 else 24
    region = Surface(family, ranges, None, 0, batch, 240, {"kind": levels} if levels else {}, mixture)

    # Each level has an optimum of its own and a handicap, which is 0 for one of them.
    centre, *others = region.draw(1 + max(len(levels), 1), rng)[list(ranges)].to_numpy()
    optima = centre + rng.uniform(0, 0.6) * (others - centre)
    at_an_end = (rng.random(size) < 0.15) & (np.arange(size) >= (3 if mixture else 0))
    optima[:, at_an_end] = 100 * (centre[at_an_end] > 50)
    handicaps = rng.permutation([0, *rng.uniform(0.02, 0.5, len(optima) - 1)])
    scale = np.median(length(region.draw(2000, rng)[list(ranges)].to_numpy() - optima[0]))

    def function(runs):
        level = np.array([levels.index(one) for one in runs["kind"]]) if levels else 0
        z = (runs[list(ranges)].to_numpy(float) - optima[level]) / scale
        return shape(z, np.random.default_rng([*key, 1])) + handicaps[level]

    return replace(region, function=function)
