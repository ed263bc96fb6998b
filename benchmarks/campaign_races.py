"""The parts that have peers: ranges, and trade-offs."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.campaign_peers import peer_replays, replayed
from benchmarks.campaign_players import ON_RANGES, ON_TABLES
from benchmarks.campaign_problems import SURFACES, several_outcomes
from benchmarks.campaign_tables import each, ratio, seeds_of, show
from fewtrials.simulation.truth import hypervolume

US = "fewtrials"


def race(options, tools, cases, figures):
    """Seeds are outermost, so that peers that are stopped early leave a balanced file."""
    jobs = [
        case | {"tool": tool, "seed": seed} for seed, case, tool in product(seeds_of(options), cases, tools)
    ]
    replays = peer_replays(options, [job for job in jobs if job["tool"] != US])
    if options.only != "peers":
        folder = options.folder / "corpus"
        ours = [(folder, job) for job in jobs if job["tool"] == US]
        replayed(*ours[0])  # loading is charged to no tool
        replays = each(options, replayed, ours) + replays
    if not replays:
        return
    scores = pd.DataFrame([figures(replay) | {"CPU s": replay["seconds"]} for replay in replays])
    by = [name for name in cases[0] if name != "part"]
    rows = pd.DataFrame(replays).join(scores).sort_values(by, kind="stable")
    show(rows, [*by, "tool"], list(scores))
    pairs = rows[rows.tool == US].merge(rows[rows.tool != US], on=[*by, "seed"], suffixes=("", " peer"))
    if len(pairs):
        ratios = {
            (peer, problem): {"pairs": len(own)}
            | {name: ratio(own[name], own[f"{name} peer"]) for name in scores}
            for peer, theirs in pairs.groupby("tool peer")
            for problem, own in [*theirs.groupby("problem"), ("all", theirs)]
        }
        print(f"\nOurs over the peer's, from the same first batches:\n{pd.DataFrame(ratios).T.to_string()}")


def ranges(options):
    """The true loss of the best run so far, in % of the span, averaged over the batches and at the end."""

    def figures(replay):
        surface = SURFACES[replay["problem"]]
        losses = 100 * np.minimum.accumulate(replay["runs"])
        return {
            "on the way": losses[surface.start + surface.batch - 1 :: surface.batch].mean(),
            "end": losses[-1],
        }

    cases = [
        {"part": "ranges", "problem": problem, "noise": noise}
        for problem, noise in product(options.problems, dict.fromkeys([0.0, options.noise]))
    ]
    race(options, ON_RANGES, cases, figures)


def tradeoffs(options):
    """The hypervolume of the runs made, in % of the table's own. It is measured from each
    outcome's worst value, and from its median, since a long tail of bad values makes the first too easy."""
    subset = {"outcomes": options.outcomes, "rows": options.rows}

    @cache
    def scales(problem):
        truth = several_outcomes(options.folder / "corpus", problem, **subset).truth.to_numpy()
        references = {"worst": truth.min(axis=0), "median": np.median(truth, axis=0)}
        return truth, {name: (point, hypervolume(truth, point)) for name, point in references.items()}

    def figures(replay):
        truth, references = scales(replay["problem"])
        return {
            f"{runs}, from {name}": 100 * hypervolume(truth[replay["runs"][:runs]], point) / whole
            for name, (point, whole) in references.items()
            for runs in (48, 96)
        }

    cases = [{"part": "tradeoffs", "problem": problem} | subset for problem in options.problems]
    race(options, ON_TABLES, cases, figures)
