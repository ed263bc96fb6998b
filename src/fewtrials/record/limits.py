"""What would leave a study unable to go on. It is refused before it is written."""

from fewtrials.errors import InputError
from fewtrials.record.ledger import Ledger
from fewtrials.record.settings import Settings
from fewtrials.space.space import Space
from fewtrials.space.terms import model_terms
from fewtrials.threads import one_blas_thread

# Taking blocks out costs the cube of the number of variants or of blocks, whichever is smaller.
MAX_CROSSED = 1_500
# A proof keeps a tally of every candidate in every block.
MAX_CELLS = 30_000_000


def require_tractable(space: Space, settings: Settings, variants: int, blocks: int) -> None:
    remedy = "Use wider blocks, such as weeks for days."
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
    if not space.available.any():
        raise InputError("That would leave no candidate to run: each is forbidden or retired.")
    require_tractable(space, settings, 0, len(ledger.blocks))
    if settings.model != "auto":
        model_terms(space.factors, space.points, settings.model, constant=True)
