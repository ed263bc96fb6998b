"""A made-up reaction, whose true yield and impurity are known at every setting."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from fewtrials.arrays import Floats

LIGANDS = ["XPhos", "SPhos", "RuPhos", "BINAP", "dppf", "PPh3"]
BASES = ["K2CO3", "Cs2CO3", "KOtBu", "DBU"]
TEMPS = (40, 120)
LOADINGS = (0.5, 10)
NOISE = {"yield": 1.5, "impurity": 0.05}


class Reaction:
    """Heat raises both outcomes, so the best allowed setting is seldom the one with the highest yield."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        pairs = rng.normal(0, 0.15, (len(LIGANDS), len(BASES)))
        self._activity = rng.normal(0, 0.7, (len(LIGANDS), 1)) + rng.normal(0, 0.5, len(BASES)) + pairs
        self._best_temp, self._best_loading = rng.uniform(85, 110), rng.uniform(2, 6)
        self._dirtiness = rng.lognormal(0, 0.2, len(BASES))

    def true(self, setting: Mapping[str, Any]) -> dict[str, Floats]:
        """Its temp and loading may be arrays."""
        ligand, base = LIGANDS.index(setting["ligand"]), BASES.index(setting["base"])
        heat, dose = (setting["temp"] - self._best_temp) / 45, np.log(setting["loading"] / self._best_loading)
        odds = np.exp(self._activity[ligand, base] + 0.3 - heat**2 - 0.25 * dose**2)
        impurity = self._dirtiness[base] * 2 * np.exp((setting["temp"] - 92) / 30)
        return {"yield": 100 * odds / (1 + odds), "impurity": impurity}

    def measure(self, setting: Mapping[str, Any]) -> dict[str, float]:
        return {
            name: round(self._rng.normal(float(x), NOISE[name]), 2) for name, x in self.true(setting).items()
        }

    def best_yield(self, most_impurity: float) -> float:
        grid = {"temp": np.linspace(*TEMPS, 801), "loading": self._best_loading}
        outcomes = (self.true(grid | {"ligand": x, "base": y}) for x, y in product(LIGANDS, BASES))
        return max(float(one["yield"][one["impurity"] <= most_impurity].max()) for one in outcomes)
