"""The versions of a policy's saved state, and the way from each to the next."""

from fewtrials.errors import InputError
from fewtrials.online.inputs import State

FORMAT, VERSION = "fewtrials.policy", 2


def policy_name(state: object) -> str:
    """Of the class that wrote `state`, if this release can read it."""
    if not isinstance(state, dict) or state.get("format") != FORMAT or type(state.get("version")) is not int:
        raise InputError("This is not a saved policy; expected what save_policy or to_dict wrote.")
    if state["version"] > VERSION:
        raise InputError(
            f"This policy was saved in format {state['version']}, and this release reads up to {VERSION}; "
            "upgrade fewtrials."
        )
    return str(state.get("policy"))


def upgraded(state: State) -> State:
    """In the present format. `state` is left as it was."""
    return _from_format_1(state) if state["version"] == 1 else state


def _from_format_1(state: State) -> State:
    """Format 1 had no names, and its ids counted up from `first` through every reload."""
    learner, pending, first = state["learner"], state["pending"], state["pending"]["first"]
    posterior, spread = learner["posterior"], learner["spread"]
    no_coding: State = {"features": [], "fills": {}}
    return {
        **state,
        "version": 2,
        "names": None,
        "codings": {"features": no_coding, "context": no_coding},
        "query_seed": first,
        "next_look": max(state["next_look"] - first, 0),
        "learner": {
            "moments": {**spread, "indicators": []},
            "history": learner["evidence"],
            "due": learner["due"],
            "posterior": posterior
            and {
                "blocks": posterior["blocks"],
                "noise": posterior["noise"],
                "information_gains": posterior["gains"],
                "sd_scales": posterior["tempers"],
                "epsilon": posterior["doubt"],
                "spare_normals": posterior["stock"],
                "indicator_sd": 0.0,
            },
        },
        "pending": {
            **pending,
            "id_ranges": [[first, 0, pending["next"] - first]],
            "next": pending["next"] - first,
            "recent": pending["recent"] - first,
            "serials": [number - first for number in pending["ids"]],
        },
    }
