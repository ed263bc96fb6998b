"""The policies of a simulation: from a name, a class or a factory to a fresh object for each run."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from fewtrials.errors import InputError
from fewtrials.simulation.instances import Instance
from fewtrials.simulation.world import World

Maker: TypeAlias = str | Callable[..., Any]

NAMES = {
    "best-arm": "BestArm",
    "pair-elimination": "PairElimination",
    "phased-elimination": "PhasedElimination",
    "one-shot": "OneShot",
    "shrinkage": "Shrinkage",
    "linucb": "LinUCB",
    "thompson": "Thompson",
}


@dataclass(frozen=True, eq=False)
class Entrant:
    label: str
    factory: Callable[..., Any]
    first: Any  # its first argument: the arms, or the length of a context
    terms: dict[str, Any]
    seeded: bool

    @classmethod
    def of(cls, label: str, factory: Callable[..., Any], world: World) -> "Entrant":
        """A factory gets those of the world's terms that it names, unless `partial` has fixed them."""
        named = _keywords(factory)
        fixed = {*factory.keywords} if isinstance(factory, partial) else set()
        if hasattr(_unwrapped(factory), "choose"):
            fixed.add("delta")  # a search's error rate; to LinUCB it would mean another width
            if not world.sigma:  # a posterior needs some noise, so it is left to be learned
                fixed.add("sigma")
        first, offered = _offer(world, learns_sigma=named.get("sigma", 1) is None)
        for name, problem in (("items", "items that differ from the arms"), ("n_arms", "contexts")):
            if name in offered and name not in named:
                raise InputError(
                    f"{label} takes no `{name}`, so it cannot run on an instance with {problem}."
                )
        if named.get("budget") is inspect.Parameter.empty and world.horizon is None:
            raise InputError(f"{label} needs a budget: set a horizon.")
        terms = {name: value for name, value in offered.items() if name in named and name not in fixed}
        seeded = "rng" in [*inspect.signature(factory).parameters, *named] and "rng" not in fixed
        try:
            inspect.signature(factory).bind(first, **terms, **({"rng": None} if seeded else {}))
        except TypeError as error:
            raise InputError(
                f"Cannot make {label} ({error}). A factory takes the arms first, and may name "
                f"{', '.join(offered)} and rng."
            ) from None
        return cls(label, factory, first, terms, seeded)

    def make(self, rng: np.random.Generator) -> Any:
        try:
            return self.factory(self.first, **self.terms, **({"rng": rng} if self.seeded else {}))
        except InputError as error:
            raise InputError(f"Cannot make {self.label}: {error}") from None


def as_entrants(policies: Any, world: World) -> list[Entrant]:
    if isinstance(policies, Mapping):
        factories = {str(label): _factory(maker) for label, maker in policies.items()}
    else:
        factories = {}
        for maker in policies if isinstance(policies, list | tuple) else [policies]:
            factory = _factory(maker)
            label = getattr(_unwrapped(factory), "__name__", "policy").replace("<lambda>", "policy")
            factories[f"{label} {len(factories) + 1}" if label in factories else label] = factory
    if not factories:
        raise InputError(f"Name at least one policy, such as {', '.join(NAMES)}.")
    return [Entrant.of(label, factory, world) for label, factory in factories.items()]


def _offer(world: World, *, learns_sigma: bool) -> tuple[Any, dict[str, Any]]:
    terms: dict[str, Any] = {"delta": world.delta, "within": world.within, "budget": world.horizon}
    if not learns_sigma or (world.family == "gaussian" and not world.learn_sigma):
        terms["sigma"] = world.outcomes.sigma
    if world.family != "gaussian":
        terms["bounds"] = (0, 1)
    if world.family == "logistic":
        terms["model"] = "logistic"
    if not isinstance(world.instance, Instance):
        terms["n_arms"], features = world.instance.parameters.shape
        return features, terms
    if world.instance.items is not None:
        terms["items"] = world.instance.items
    return world.instance.arms, terms


def _factory(maker: Any) -> Callable[..., Any]:
    if isinstance(maker, str):
        for name in NAMES.values():
            if re.sub("[-_]", "", maker).lower() == name.lower():
                return getattr(import_module("fewtrials"), name)  # type: ignore[no-any-return]
        raise InputError(f"There is no policy {maker!r}; choose from {', '.join(NAMES)}.")
    if not callable(maker):
        raise InputError(
            "Each run needs a fresh policy: give a name, a class or a function that makes one, "
            f"not a {type(maker).__name__} object."
        )
    return maker  # type: ignore[no-any-return]


def _keywords(factory: Callable[..., Any]) -> dict[str, Any]:
    """The defaults of the parameters after the first, with those that a class passes on to its bases."""
    keywords: dict[str, Any] = {}
    for maker in (factory, *getattr(_unwrapped(factory), "__mro__", ())[1:-1]):
        parameters = list(inspect.signature(maker).parameters.values())
        keywords = {entry.name: entry.default for entry in parameters[1:]} | keywords
        if not any(entry.kind is entry.VAR_KEYWORD for entry in parameters):
            break
    return keywords


def _unwrapped(factory: Callable[..., Any]) -> Callable[..., Any]:
    return factory.func if isinstance(factory, partial) else factory
