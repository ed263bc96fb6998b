"""Runs the peers' replays in an environment of their own, and keeps each one as it ends.

That environment needs the peers and this project's dependencies.

A job is the arguments of a function in campaign_players.py, and that function's name as its `part`.
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import campaign_players
from benchmarks.screen_peers import stored

MODULES = {"BayBE": ("baybe.campaign", "botorch"), "Optuna": ("optuna", "torch", "scipy.stats")}


def replayed(folder, job):
    arguments = {name: value for name, value in job.items() if name != "part"}
    return job | getattr(campaign_players, job["part"])(folder, **arguments)


def kept(path, jobs):
    """Each job's replay, or None."""
    replays = stored(path)
    return [next((one for one in replays if job.items() <= one.items()), None) for job in jobs]


def peer_replays(options, jobs):
    """With `--only ours`, those that are kept already."""
    with tempfile.TemporaryDirectory() as scratch:
        path = options.keep or Path(scratch) / "peers.jsonl"
        missing = [job for job, replay in zip(jobs, kept(path, jobs), strict=True) if not replay]
        if missing and options.only != "ours":
            root = Path(__file__).parents[1]
            environment = os.environ | {
                f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")
            }
            environment["PYTHONPATH"] = os.pathsep.join([str(root), str(root / "src")])
            # BoTorch builds its fast hypervolume with the ninja that is installed beside it.
            environment["PATH"] = os.pathsep.join([str(options.peers_python.parent), os.environ["PATH"]])
            command = [options.peers_python, "-m", __name__, options.folder / "corpus", path]
            subprocess.run(command, input=json.dumps(missing), text=True, env=environment, check=True)
        return [replay for replay in kept(path, jobs) if replay]


def main(folder, path):
    for job in json.load(sys.stdin):
        for module in MODULES[job["tool"]]:  # loading is not charged to a replay
            importlib.import_module(module)
        replay = replayed(folder, job)
        with path.open("a") as file:
            print(json.dumps(replay), file=file)
        print(*job.values(), f"{replay['seconds']:.0f} s", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
