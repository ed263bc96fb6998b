"""From the arguments of a call, as arrays or by name, to what a policy scores."""

from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.checks import as_whole
from fewtrials.errors import InputError
from fewtrials.online.chances import require_floor_fits
from fewtrials.online.moments import FeatureMoments
from fewtrials.online.named import many_named, one_named
from fewtrials.online.state import PolicyState

# Features on offer join their moments each time the choices grow by this share, up to this many rows.
LOOK_GROWTH, LOOK_ROWS = 1 / 16, 256


class OfferReader(PolicyState):
    """Only a call that is `choosing` teaches the policy new categories, or where the features lie."""

    def _offer(
        self, features: Any, context: Any, available: Any, choosing: bool = True
    ) -> tuple[Floats, Mask | None]:
        if self._pending.held:
            self._pending.file()
        arms, given = self._arms, features if context is None else context
        if given is not None and type(given) is not np.ndarray:
            features, context = self._from_names(features, context, available, choosing)
        offer = arms.offer(features, context)
        offered = None if features is None or arms.own else len(offer)
        closed = None if available is None and arms.removed is None else arms.closed(available, offered)
        if offer is not arms.rows:
            if offered and (self._floor or arms.names):
                self._require_choosable(offered, closed, choosing)
            if arms.n_features is None:
                self._fix_width(arms.features_of(offer).shape[1])
            if choosing and self._pending.next >= self._next_look:
                self._look_at(arms.features_of(offer))
        return offer, closed

    def _require_choosable(self, offered: int, closed: Mask | None, choosing: bool) -> None:
        if choosing and self._arms.names is not None:
            raise InputError(
                "This policy chooses among its named arms; use add_arms and available, not features."
            )
        if choosing:
            require_floor_fits(self._floor, offered - (0 if closed is None else int(closed.sum())))

    def _from_names(self, features: Any, context: Any, available: Any, choosing: bool) -> tuple[Any, Any]:
        arms = self._arms
        if context is None and arms.own:
            features, context = None, features
        if features is None and (named := one_named(context)) is not None:
            (context,), codings = self._read(named, "context", grow=choosing)
            if codings is not self._codings:
                arms.closed(available)
                self._adopt(codings)
        elif context is None and not arms.n_crossed and (named := many_named(features)) is not None:
            features, codings = self._read(named, "features", grow=choosing)
            self._require_choosable(len(features), arms.closed(available, len(features)), choosing)
            self._adopt(codings)
        return features, context

    def _contexts(self, contexts: Any, available: Any, choosing: bool) -> tuple[Floats, Mask | None]:
        """A matrix, and the closed arms in a row for each of its rows."""
        self._pending.file()
        arms, codings = self._arms, self._codings
        if (named := many_named(contexts)) is None:
            values = arms.as_contexts(contexts)
        else:
            values, codings = self._read(named, "context", grow=choosing)
        if choosing:
            self._batch_size(len(values))
        closed = arms.closed(available, contexts=len(values))
        self._adopt(codings)
        self._fix_width(values.shape[1])
        if choosing and arms.own and self._pending.next + len(values) > self._next_look:
            self._look_at(values)
        return values, None if closed is None else np.broadcast_to(closed, (len(values), arms.count))

    def _look_at(self, features: Floats) -> None:
        self._learner.moments += FeatureMoments.of(features[:: len(features) // LOOK_ROWS + 1])
        self._next_look = self._pending.next + int(LOOK_GROWTH * self._pending.next)

    def _batch_size(self, n: Any) -> int:
        count = as_whole(n, "n")
        if count > self._expiry:
            raise InputError(
                f"A batch of {count} is past expiry={self._expiry}, so some would expire at once. "
                "Set expiry higher, or take smaller batches."
            )
        return count
