"""Small problems in each of the three modes, behind one interface."""

import numpy as np

import fewtrials as ft

KINDS = [ft.LinUCB, ft.Thompson]
MODES = ["fixed", "changing", "context"]
N_ARMS = 5


class World:
    """Step t always brings the same features and the same noise."""

    def __init__(self, mode, seed=0, noise=0.5, units=(1.0, 0.0)):
        rng = np.random.default_rng(seed)
        self.mode, self._units = mode, units
        self._table, self._slopes = rng.standard_normal((4000, 3)), rng.standard_normal((N_ARMS, 3))
        self._noise = noise * rng.standard_normal(4000)

    def policy(self, kind, **options):
        if self.mode == "context":
            return kind(n_arms=N_ARMS, **{"rng": 0, **options})
        return kind(self._shown(self._rows(0)) if self.mode == "fixed" else None, **{"rng": 0, **options})

    def _rows(self, t):
        return self._table[:N_ARMS] if self.mode == "fixed" else self._table[t : t + N_ARMS]

    def _shown(self, rows):
        return (rows + self._units[1]) * self._units[0]

    def offer(self, t):
        if self.mode == "context":
            return {"context": self._shown(self._table[t])}
        return {} if self.mode == "fixed" else {"features": self._shown(self._rows(t))}

    def means(self, t):
        return self._slopes @ self._table[t] if self.mode == "context" else self._rows(t) @ self._slopes[0]

    def reward(self, t, arm):
        return self.means(t)[arm] + self._noise[t]

    def past(self, steps, arms):
        """The arguments of `inform`."""
        given = {"rewards": [self.reward(t, arm) for t, arm in zip(steps, arms, strict=True)]}
        if self.mode == "changing":
            return {
                **given,
                "features": [self.offer(t)["features"][a] for t, a in zip(steps, arms, strict=True)],
            }
        contexts = {"contexts": [self.offer(t)["context"] for t in steps]} if self.mode == "context" else {}
        return {**given, "arms": arms, **contexts}

    def play(self, policy, steps, shown=lambda reward: reward):
        arms = []
        for t in steps:
            choice = policy.choose(**self.offer(t))
            policy.update(choice, shown(self.reward(t, choice.arm)))
            arms.append(choice.arm)
        return arms

    def regret(self, steps, arms):
        """As a share of that of choosing at random."""
        means = np.array([self.means(t) for t in steps])
        best = means.max(axis=1)
        return (best - means[np.arange(len(arms)), arms]).sum() / (best - means.mean(axis=1)).sum()


def serve(policy, reward, steps):
    """The arms chosen by a policy that needs no features or context."""
    arms = []
    for _ in range(steps):
        choice = policy.choose()
        policy.update(choice, reward(choice.arm))
        arms.append(choice.arm)
    return np.array(arms)


def assert_same_belief(one, other, tolerance=1e-9):
    for name in ("theta", "intercept", "covariance"):
        np.testing.assert_allclose(
            getattr(one.estimate(), name), getattr(other.estimate(), name), atol=tolerance
        )
