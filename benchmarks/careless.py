"""How often a careless user's sheets are refused for nothing, or a result is lost or doubled.

python -m benchmarks.careless [STUDIES]
"""

import sys

import numpy as np

from tests.record.careless import KINDS, CarelessUser


def play(user, steps=12):
    rng = np.random.default_rng(user.rng.integers(2**32))
    for _ in range(steps):
        if not user.sheets or rng.random() < 0.5:
            user.new_sheet(int(rng.integers(4, 25)), rng.random() < 0.3, rng.random() < 0.4)
        else:
            sort, mend, strip, trim, grow = rng.random(5) < 0.35
            user.repeat(
                int(rng.integers(99)), sort=sort, mend=mend, strip=strip, trim=2 * trim, grow=5 * grow
            )


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for kind in KINDS:
        users, miscounted = [CarelessUser(kind, np.random.default_rng(seed)) for seed in range(studies)], 0
        for user in users:
            try:
                play(user)
            except AssertionError:
                miscounted += 1
        needless, fresh = (
            sum(getattr(user, name) for user in users) for name in ("needless_refusals", "fresh_tables")
        )
        print(
            f"{kind}: {needless} of {fresh} new tables refused; {miscounted} of {studies} studies miscounted"
        )
