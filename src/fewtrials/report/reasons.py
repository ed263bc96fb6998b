"""The sentence for each reason that a strategy can give."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewtrials.remedies import Remedy
from fewtrials.report import examples
from fewtrials.report.phrases import chance, counted, listed, variant
from fewtrials.report.readout_reasons import READOUT_SENTENCES
from fewtrials.report.standings import Standings
from fewtrials.search.default.failures import Cut
from fewtrials.search.reasons import Kind, Reason, Why
from fewtrials.space.space import Space

SENTENCES: dict[Kind, str] = {
    Why.MISFIT: (
        "The results contradict the model {model!r}: they miss it by about {misfit:.3g}, where the noise is "
        "{noise:.3g}."
    ),
    Why.RATES_MISFIT: "The rates contradict the model {model!r}, by {errors:.1f} standard errors each.",
    Why.SIGMA_TOO_SMALL: (
        "The results contradict the stated sigma of {noise:g}: repeated runs scatter by about {misfit:.3g}. "
        "Raise sigma, or leave it out."
    ),
    Why.UNEVEN_LOSSES: (
        "Of the {runs} of {variant}, {lost:,} failed or were written with < or >: more than chance "
        "explains. If that depends on the outcome, the rest mislead, so the verdict waits. Give those runs "
        "values, or retire it."
    ),
    Why.CAPPED_RIVAL: (
        "The results of {variant} are written with < or > on the better side, so they cannot rule it out. "
        "Give them values, retire it, or state the ideal outcome, with a within that reaches from there to "
        "that value."
    ),
    Why.ONLY_BOUNDS: (
        "The results of {variant}{in_outcome} are written with < or >, so cannot show whether it does what "
        "is asked. Give them values, or retire it."
    ),
    Why.UPSET: (
        "Later results put {variant} ahead of the variant that was proven best, so that verdict no longer "
        "stands. Correct them if they are slips; any change to the study starts the proof again."
    ),
    Why.FAILING_REGION: (
        "Of the {runs} with {cuts}, {lost:,} failed, so no more are planned there, and the rivals there "
        "stay open. Rule them out {forbid}, or give those runs values, such as a yield of 0."
    ),
    Why.NONE_FEASIBLE: "The results rule out every variant. Loosen the requirement, or add variants.",
    Why.NONE_FEASIBLE_YET: "The next runs look for a variant that meets the limits.",
    Why.NEAR_LIMIT: "No rival is in the way, but more runs must show that the limits are met.",
    Why.UNSEEN_OUTCOME: "The verdict waits for results of {outcome}, which the leading variants still lack.",
    Why.NEEDS_WITHIN: (
        "A range always holds a setting that is slightly better, so to settle, say how close is close "
        "enough, with within."
    ),
    Why.NEVER_RUN_FRONT: "The chance that one never run would {beat} is {chance}.",
    Why.POOL: (
        "The rivals are a sample of the settings, and the most promising near those; a narrow peak far from "
        "every run could be missed."
    ),
    Why.REPEATS: (
        "That chance rests on few repeats, so the verdict waits for about {runs} to check the noise."
    ),
    Why.RARE_OUTCOME: (
        "A variant that has always given one value may hide a rare other one, so the verdict waits for about "
        "{runs}. If there is no noise at all, set sigma to 0."
    ),
    Why.ALL_ALIKE: (
        "Results that are all alike say nothing of how much they could differ. If there is no noise at all, "
        "set sigma to 0."
    ),
    Why.LOOKS: "A lead this size can come and go over repeated looks, and the chance allows for that.",
    Why.NEVER_RUN: (
        "The chance that one never run would {beat} is {chance}; another batch is likely to gain about "
        "{gain}."
    ),
    Why.UNLINKED: "Some rivals never ran in the same {block} as the leader, so they cannot be compared yet.",
    Why.VARIATION: "A lead can vary by {block}, so further {block}s will help more than larger ones.",
    Why.UNPROVEN: "The results put {variants} out of reach, but that is not yet proven.",
    Why.UNPLANNED: (
        "Only results that this study planned are evidence for the proof; the estimates and the plans also "
        "use {results}."
    ),
    Why.OPEN_ROUND: (
        "Evidence counts a whole round at a time. This one has {runs}: {rest:,} yet to plan, and {due:,} to "
        "add or to mark as failed."
    ),
    Why.UNCHECKED: "Too few results so far could show a fault in the model {model!r}.",
    Why.CHECKED: "A check found no fault in the model {model!r}, in {comparisons} with it.",
    Why.SLIP: (
        "One result of {variant}{in_outcome} makes nearly all of the noise; if it is a slip, correct it."
    ),
    Why.SIGMA_SET_ASIDE: (
        "Repeats{in_outcome} differ more than the stated sigma allows, so the noise was learned instead."
    ),
    Why.CAPPED_LEADER: (
        "The leader's results{in_outcome} are written with < or > and count as that value, so it may be "
        "better than estimated."
    ),
    Why.CONFOUNDED: (
        "Each {named_block} had only one setting of {factors}, so that effect cannot be told from the "
        "{named_block}'s own shift, and the intervals are wider for it. Vary it within one, or repeat its "
        "settings in others."
    ),
    Why.STATED_NOISE: "This assumes independent runs, with {noise}{in_outcome}.",
    Why.TWO_VALUES: (
        "This assumes independent runs; their outcomes{only_in} take only two values, which sets their noise."
    ),
    Why.NO_NOISE: "Every repeat has given the same outcome{only_in}, so this assumes that there is no noise.",
    Why.EQUAL_NOISE: (
        "This assumes independent runs, with roughly bell-shaped noise of one size for all variants{only_in}."
    ),
    Why.UNEQUAL_NOISE: (
        "Some variants are noisier than others{only_in}, so each is judged by its own noise. This assumes "
        "independent runs, and no rare outcome far beyond those seen."
    ),
    Why.RARE_VALUES: (
        "The outcomes{only_in} are not bell-shaped. This assumes independent runs, and no outcome far "
        "rarer and larger than those seen."
    ),
    Why.RANDOM_TRIALS: (
        "This assumes that trials are independent, and that each was given its variant at random."
    ),
    Why.BLOCKS: "It also assumes that a block shifts all variants alike; estimates are for the average one.",
    Why.PERIODS: (
        "Variants are compared within each of {blocks}{as_they_came}; rates are for an average {block}."
    ),
    Why.IDEAL: "It also assumes that no variant's true value is beyond the stated ideal or bounds.",
    Why.BORROWED: (
        "The model rules out {variants} from the results of similar ones; a lone exception among them would "
        "show only with more trials of its own."
    ),
    Why.NAMED_MODEL: "It assumes that {claim}.",
    Why.FIXED_SPLITS: (
        "It assumes that each period's split was fixed before its outcomes were seen, that its counts were "
        "sent whatever they showed, and that a period moves all rates alike."
    ),
    Why.BOUNDED: "It assumes only that the noise keeps outcomes within the bounds.",
    Why.BINARY: "It assumes that every outcome is 0 or 1, as all so far are.",
    Why.GAUSSIAN: "It assumes Gaussian noise with one variance, which the results do not contradict.",
    Why.IRREGULAR: (
        "The noise is not Gaussian with one variance, so the verdict waits for large samples and is not a "
        "proof. Stating the outcome's bounds, or the size of the noise, would give one."
    ),
    Why.LOSSES: "It assumes that {runs} failed or went missing for reasons unrelated to the outcome.",
    **READOUT_SENTENCES,
    Why.NEAR_SETTINGS: (
        "It takes a setting that only just missed its level to be that level, as it is hit in practice."
    ),
    **examples.SENTENCES,
}
MODEL_CLAIMS = {
    "main": "each factor adds its own effect, whatever the others are",
    "interactions": "factors interact at most in pairs",
    "quadratic": "the outcome is quadratic in the factors",
}
_NOUNS = {"runs": "run", "variants": "variant", "comparisons": "comparison", "results": "other"}


def sentence(reason: Reason, standings: Standings) -> str:
    settings, units, given = standings.settings, standings.units, reason.figures
    response = settings.responses[given.get("outcome", 0)]
    block = "block" if settings.block else "period" if settings.traffic else "plate"
    figures: dict[str, Any] = {
        "model": settings.model,
        "claim": MODEL_CLAIMS.get(settings.model, f"the formula {settings.model} holds"),
        "block": block,
        "named_block": settings.block or block,
        "as_they_came": "" if settings.block or standings.blocks else ", as the tables of results came in",
        "noise": f"noise of at most {response.sigma:g}" if response.sigma else "no noise",
        "in_outcome": f" in {response.name}" if len(settings.responses) > 1 else "",
        "subject": "visitor" if settings.plans_splits else "run",
        "only_in": "",
        "forbid": Remedy.FORBID,
        "beat": standings.beat,
    }
    writers: dict[str, Callable[[Any], str]] = {
        "variant": lambda place: variant(standings.describe(place)),
        "factors": lambda places: listed([standings.whole_space.names[place] for place in places]),
        "blocks": lambda number: counted(number, block),
        "chance": chance,
        "gain": units.gap,
        "outcome": lambda place: settings.responses[place].name,
        "only_in": lambda places: (
            f" in {listed([settings.responses[x].name for x in places])}" if places else ""
        ),
        "cuts": lambda cuts: " and ".join(_condition(standings.space, cut) for cut in cuts),
        "and_others": lambda number: f" (or {counted(number, 'other')})" if number else "",
        "where": lambda place: "" if place is None else f" in {standings.block_name(place)}",
    }
    for name, value in given.items():
        if name in _NOUNS:
            value = counted(int(value), _NOUNS[name])
        figures[name] = writers[name](value) if name in writers else value
    return SENTENCES[reason.why].format(**figures, Remedy=Remedy)


def _condition(space: Space, cut: Cut) -> str:
    """As `forbid` takes it."""
    factor = space.factors[cut.place]
    name = factor.name if factor.name.isidentifier() else f"`{factor.name}`"
    return f"{name} {cut.relation} {factor.written(np.array([cut.value]))[0]!r}"
