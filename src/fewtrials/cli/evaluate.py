"""`fewtrials evaluate`: what a policy would have earned on a log."""

import json
import os
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from fewtrials.cli import options
from fewtrials.errors import InputError


def evaluate(
    log: Annotated[Path, Argument(metavar="LOG", help="A row for each choice.", readable=False)],
    policy: Annotated[
        str, Option(metavar="P", help="A saved policy's file; chances, as plain=0.2,offer=0.8; or uniform.")
    ],
    arm: Annotated[str, Option(metavar="COL", help="The arm that was chosen.")] = "arm",
    reward: Annotated[str, Option(metavar="COL", help="What it earned.")] = "reward",
    probability: Annotated[str, Option(metavar="COL", help="The chance that it had.")] = "probability",
    context: Annotated[
        list[str] | None, Option(metavar="A,B", help="What was known before the choice.")
    ] = None,
    method: Annotated[str, Option(metavar="M", help="dr, ipw or snipw.")] = "dr",
    confidence: Annotated[float, Option(metavar="P", help="Of the interval.")] = 0.95,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Estimate what a policy would have earned on a log of earlier choices."""
    from fewtrials.study.evaluate import evaluate as run

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the result repeats them
        result = run(
            _policy(policy, log, arm, encoding),
            log,
            arm=arm,
            reward=reward,
            probability=probability,
            context=options.columns(context),
            method=method,
            confidence=confidence,
            encoding=encoding,
        )
    print(json.dumps(result.to_dict()) if as_json else result)


def _policy(text: str, log: Path, arm: str, encoding: str | None) -> Any:
    from fewtrials.store.policies import load_policy
    from fewtrials.study.spellings import require_distinct_arms
    from fewtrials.tables.reading import read_table

    if text == "uniform":
        arms = [name for name in read_table(log, [arm], encoding=encoding).coded_texts(arm)[0] if name]
        require_distinct_arms(arms)
        return {name: 1 / len(arms) for name in arms}
    if "=" not in text or os.path.exists(text):
        return load_policy(text)
    pairs = [part.rpartition("=") for part in text.split(",")]
    if len({name.strip() for name, _, _ in pairs}) < len(pairs):
        raise InputError(f"--policy names an arm twice in {text!r}.")
    try:
        return {name.strip(): float(chance) for name, _, chance in pairs}
    except ValueError:
        raise BadParameter(f"--policy takes chances such as plain=0.2,offer=0.8, not {text!r}.") from None
