"""Millions of rows, one for each user: adding them, adding an overlapping export, and opening the study.

python -m benchmarks.users [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SHAPES = {
    "rate": "--rate converted",
    "revenue, covariate, timestamps": "--maximize revenue --covariate history --block seen --period day",
}
OPENING = """
import sys, time
import fewtrials.record.history
from fewtrials.record.record import Record
start = time.process_time()
with Record.open(sys.argv[1]).current() as ledger:
    ledger.history
print(time.process_time() - start)
"""


def write_exports(folder: Path, size: int) -> None:
    """The second lacks the first tenth of the users, has as many new ones, and has some late orders."""
    rng, total = np.random.default_rng(0), size + size // 10
    seconds = np.sort(rng.integers(0, 14 * 86400, total))
    users = pd.DataFrame(
        {
            "user": list(map("{:016x}".format, rng.integers(2**63, size=total).tolist())),
            "seen": (np.datetime64("2027-03-01T00:00:00") + seconds).astype(str),
            "page": rng.choice(["old", "new"], total),
            "history": rng.lognormal(3, 1, total).round(2),
        }
    )
    chance, spend = rng.random(total), rng.lognormal(3, 1, total).round(2)
    for name, rows, rate in (("first", slice(size), 0.04), ("second", slice(-size, None), 0.045)):
        export = users.assign(converted=1 * (chance < rate), revenue=spend * (chance < rate))
        export[rows].to_csv(folder / f"{name}.csv", index=False)


def cost(*arguments) -> str:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "fewtrials", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, used = os.wait4(process.pid, 0)
    assert not status
    cpu, wall = used.ru_utime + used.ru_stime, time.perf_counter() - start
    return f"{cpu:.1f} s ({wall:.1f}), {used.ru_maxrss // 1024:,} MB"


def main(size: int) -> None:
    print("CPU time (wall time), and peak memory\n")
    print("| Study | add | Open, and history | best | add again | File |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, whose memory the commands' would otherwise start from.
        script = f"from benchmarks.users import *; write_exports(Path({name!r}), {size})"
        subprocess.run([sys.executable, "-c", script], check=True)
        for number, (shape, options) in enumerate(SHAPES.items()):
            study = folder / f"{number}.study"
            cost("init", study, "page=old,new", "--control", "old", "--unit", "user", *options.split())
            cells = [shape, cost("add", study, folder / "first.csv")]
            opening = subprocess.check_output([sys.executable, "-c", OPENING, study])
            cells += [f"{float(opening):.2f} s", cost("best", study)]
            stored = study.stat().st_size
            cells += [cost("add", study, folder / "second.csv"), f"{stored / 1e6:.0f} MB"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000)
