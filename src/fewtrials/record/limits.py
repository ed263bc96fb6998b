"""What would leave a study unable to go on. It is refused before it is written."""

import numpy as np

from fewtrials.errors import EmptyRegion, InputError
from fewtrials.record.control import control_place, split_shares
from fewtrials.record.ledger import Ledger
from fewtrials.record.periods import grouped
from fewtrials.record.points import factor_places
from fewtrials.record.settings import Settings
from fewtrials.record.shapes import require_a_shape
from fewtrials.remedies import Remedy
from fewtrials.space.across import Across
from fewtrials.space.space import Space, require_listable
from fewtrials.space.terms import model_terms
from fewtrials.threads import one_blas_thread

# Taking blocks out costs the cube of the number of variants or of blocks, whichever is smaller.
MAX_CROSSED = 1_500
# A proof keeps a tally of every candidate in every block.
MAX_CELLS = 30_000_000
# The default model compares every level of the factors `across` with every other.
MAX_LEVELS = 5_000


def require_tractable(space: Space, settings: Settings, variants: int, labels: list[str]) -> None:
    blocks = int(grouped(labels, settings).max(initial=-1)) + 1
    remedy = f"Use wider blocks, such as weeks for days; group dates or timestamps {Remedy.PERIOD}."
    if min(variants, blocks) > MAX_CROSSED:
        raise InputError(
            f"That would make {blocks:,} blocks and {variants:,} variants with results, and one of the two "
            f"must be at most {MAX_CROSSED:,}. {remedy}"
        )
    if settings.model != "auto" and blocks * space.size > MAX_CELLS:
        raise InputError(
            f"Under a named model, {blocks:,} blocks by {space.size:,} candidates pass the limit of "
            f"{MAX_CELLS:,}. {remedy}"
        )


@one_blas_thread
def require_workable(ledger: Ledger, space: Space, settings: Settings) -> None:
    settings.require_distinct_columns(space.names)
    _require_testable(settings)
    _require_supported(settings)
    require_a_shape(settings)
    try:
        if settings.needs_list or space.listed:
            space.require_candidates()
        else:
            space.draw(1, np.random.default_rng(0))
    except EmptyRegion as error:
        raise InputError(f"That would leave no candidate to run. {error}") from None
    _require_described(space, settings)
    _require_across(space, settings)
    if settings.control is not None:
        control_place(space, settings.control)
    split_shares(space, settings.split)
    require_tractable(space, settings, 0, list(ledger.blocks))
    if settings.evaluates:
        _require_gradings(space, settings)
    elif settings.model != "auto":
        model_terms(space.factors, space.points, settings.model, constant=True)


def _require_testable(settings: Settings) -> None:
    if settings.across and (settings.control is not None or settings.split is not None):
        raise InputError(
            "A control or a split is for visitors who come as they will, and across is for levels that the "
            f"study sets. To compare within each {settings.across[0]}, make that column the block."
        )
    if settings.split is not None and settings.model != "auto" and not settings.rate:
        raise InputError(f"The model {settings.model} plans every run of its proof, so leave out split.")
    if settings.control is None:
        return
    if settings.model != "auto":
        raise InputError(
            "Lifts over a control come from each variant's own results, under no model, so a control "
            f"cannot go with the model {settings.model}. Leave out one of the two."
        )
    if settings.target:
        raise InputError(
            "A lift needs an outcome to maximize or minimize, so a control cannot go with a target."
        )
    if settings.known:
        raise InputError(
            f"{settings.known[0]!r} is known from its table, and a test compares what is measured. To "
            "leave out variants by it, use forbid."
        )


def _require_supported(settings: Settings) -> None:
    objectives = sum(response.objective for response in settings.responses)
    if settings.model != "auto" and (objectives > 1 or settings.target or settings.require):
        raise InputError(
            f"The model {settings.model} proves its verdict for one outcome to maximize or minimize. For "
            "several, a target or a requirement, use the default model, auto."
        )
    if settings.gives_shares and objectives > 1:
        what = "A split of traffic" if settings.traffic else "Earning"
        raise InputError(f"{what} needs one objective. Turn the others into limits, with require.")
    for limit in (limit for response in settings.responses for limit in response.limits):
        if limit.scale and settings.control is None:
            raise InputError(f"The requirement {limit} needs a control; name one {Remedy.CONTROL}.")


def _require_gradings(space: Space, settings: Settings) -> None:
    unfit = {"rate": settings.rate, "block": settings.block, "goal earn": settings.goal == "earn"}
    for option, given in unfit.items():
        if given:
            raise InputError(
                "With across and the model independent, each variant is graded once on each example, so "
                f"leave out {option}. Name the score, which may be 0 or 1, with maximize or minimize."
            )
    across = Across.of(space, settings.across)
    require_listable(across.variants.size * across.level_space.size)


def _require_described(space: Space, settings: Settings) -> None:
    used = {
        *settings.known,
        *(factor.name for factor in space.for_conditions(np.zeros((0, len(space.factors))))[0]),
    }
    for place, name in (source for alias in used for source in space.descriptors.get(alias, ())):
        factor = space.factors[place]
        if (blank := np.isnan(factor.described(name, factor.values))).any():
            raise InputError(
                f"The {name} of {factor.levels[blank.argmax()]} is blank in its table; fill it in."
            )


def _require_across(space: Space, settings: Settings) -> None:
    for factor in (space.factors[place] for place in factor_places(space, settings.across, "across")):
        if factor.continuous:
            raise InputError(f"across takes listed levels, so give those of {factor.name}, not a range.")
    if len(settings.across) == len(space.names):
        raise InputError("across names every factor, which leaves nothing to choose.")
    if settings.across and settings.model not in ("auto", "independent"):
        raise InputError(f"across needs the model auto or independent, not {settings.model}.")
    if settings.across and settings.model == "auto" and settings.control is None:
        if settings.gives_shares:
            raise InputError(
                "across needs runs that are planned; to compare shares within each level, use block."
            )
        if (levels := Across.of(space, settings.across).level_space.size) > MAX_LEVELS:
            raise InputError(
                f"Under the default model, across takes at most {MAX_LEVELS:,} levels, not {levels:,}. "
                "For a set of test examples, use the model independent."
            )
    if space.mixture is not None and set(settings.across) & set(space.mixture.names):
        raise InputError("The parts of a mixture are chosen together, so none can be in across.")
