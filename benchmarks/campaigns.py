"""Campaigns: ranges, several outcomes, substrates, descriptors and large spaces.

    python -m benchmarks.campaigns PART FOLDER [--problems NAME ...] [--seeds N] [--first-seed 0]

FOLDER holds arylation_ligands.csv, and in corpus/ the tables that benchmarks.corpus reads. Noise, `within`
and losses are shares of a span: the best truth less the median one. A figure is a mean ± its standard error.
"""

import argparse
import sys
from pathlib import Path

from benchmarks import campaign_large, campaign_races, campaign_screens, campaign_verdicts
from benchmarks.campaign_problems import SURFACES, TRADE_OFFS

VERDICTS = {"seeds": 8, "noise": 0.03, "batch": 0, "save": ""}
PARTS = {
    campaign_races.ranges: (SURFACES, {"seeds": 9, "noise": 0.05}),
    campaign_races.tradeoffs: (TRADE_OFFS, {"seeds": 9, "outcomes": 2, "rows": 800}),
    campaign_verdicts.limits: (TRADE_OFFS, VERDICTS),
    campaign_verdicts.fronts: (TRADE_OFFS, VERDICTS | {"outcomes": 3}),
    campaign_screens.across: (campaign_screens.SUBSTRATES, {"seeds": 40}),
    campaign_screens.descriptors: (["search", "untried"], {"seeds": 24}),
    campaign_large.large: (campaign_large.SPACES, {"seeds": 3, "results": 500, "noise": 0.03}),
    campaign_verdicts.calibration: (["fitting"], VERDICTS | {"confidence": 0.95}),
    campaign_verdicts.fit: (campaign_verdicts.FITTING, VERDICTS | {"confidence": 0.98}),
}
WITH_PEERS = (campaign_races.ranges, campaign_races.tradeoffs)
HELP = {
    "save": "a CSV file for every look",
    "outcomes": "at most this many of a table's outcomes; a third makes BayBE about eight times slower",
    "rows": "every tool gets the same random subset of this many rows, as BayBE's time grows with them",
    "batch": "0 chooses by the size of the problem",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for part, (problems, defaults) in PARTS.items():
        command = commands.add_parser(part.__name__, description=part.__doc__.replace("%", "per cent"))
        command.add_argument("folder", type=Path)
        command.add_argument("--problems", nargs="+", default=list(problems), help=", ".join(problems))
        for name, default in ({"first-seed": 0, "workers": 1} | defaults).items():
            command.add_argument(f"--{name}", type=type(default), default=default, help=HELP.get(name))
        if part in WITH_PEERS:
            command.add_argument("--peers-python", type=Path, default=Path(sys.executable))
            command.add_argument("--keep", type=Path, help="a file that stores the peers' replays for reuse")
            command.add_argument("--only", choices=["ours", "peers"], help="ours still shows the kept peers")
        command.set_defaults(part=part)
    options = parser.parse_args()
    options.part(options)


if __name__ == "__main__":
    main()
