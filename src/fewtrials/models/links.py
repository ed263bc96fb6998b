"""The scale on which a model takes the arms' means to be Gaussian."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fewtrials.arrays import Floats
from fewtrials.rules import PRIORS


class Link:
    """The outcome's own scale."""

    def forward(self, means: Floats) -> Floats:
        return means

    def inverse(self, latent: Floats) -> Floats:
        return latent

    def slope(self, means: Floats) -> Floats:
        return np.ones_like(means)

    def span(self, latent: Floats, gap: float) -> Floats:
        """What a gap in the outcome's units comes to, above or below these values, whichever is less."""
        means = self.inverse(latent)
        spans = np.minimum(self.forward(means + gap) - latent, latent - self.forward(means - gap))
        return np.asarray(spans.clip(0) * (gap > 0))


class Logit(Link):
    def forward(self, means: Floats) -> Floats:
        return logit(np.clip(means, 1e-22, 1 - 2**-53))

    def inverse(self, latent: Floats) -> Floats:
        return expit(latent)

    def slope(self, means: Floats) -> Floats:
        return 1 / np.maximum(means * (1 - means), 1e-22)


@dataclass(frozen=True)
class Asinh(Link):
    """Straight within `width` of `centre`, and logarithmic beyond: Johnson's (1949) unbounded family.

    A centre at the top draws in disasters, such as the losses of runs that diverged. One at the bottom
    expects a few variants to stand far above the rest.
    """

    centre: float
    width: float

    def forward(self, means: Floats) -> Floats:
        return self.width * np.arcsinh((means - self.centre) / self.width)

    def inverse(self, latent: Floats) -> Floats:
        return self.centre + self.width * np.sinh(np.clip(latent / self.width, -400, 400))

    def slope(self, means: Floats) -> Floats:
        return 1 / np.hypot(1, (means - self.centre) / self.width)


def fitted_link(means: Floats, least_unit: float) -> Link:
    """The link under which the arms' means look most like a normal sample."""
    top, median = means.max(), np.median(means)
    least = max(PRIORS.straight[1] * least_unit, PRIORS.straight[0] * (top - median))
    if len(means) < 3 or least <= 1e-9 * abs(top):
        return Link()
    means = np.sort(means)[:: 1 + len(means) // 1000]
    centres = np.quantile(means, np.linspace(0, 1, 9))[:, None, None]
    widths = (least * 2.0 ** np.arange(8))[None, :, None]
    places = (means - centres) / widths
    spreads = np.maximum((widths * np.arcsinh(places)).std(axis=2), 1e-300)
    gains = np.log(means.std() / spreads + 1e-300) - np.log(np.hypot(1, places)).mean(axis=2)
    centre, width = np.unravel_index(gains.argmax(), gains.shape)
    if len(means) * gains.max() < PRIORS.clear_gain:
        return Link()
    return Asinh(float(centres.flat[centre]), float(widths.flat[width]))
