"""Online policies in files: JSON with a checksum, written whole or not at all."""

import hashlib
import json

from fewtrials.atomic import FilePath, as_path, replacing
from fewtrials.errors import InputError
from fewtrials.online.base import FORMAT, policy_name
from fewtrials.online.inputs import State
from fewtrials.online.linucb import LinUCB
from fewtrials.online.thompson import Thompson

POLICIES: dict[str, type[LinUCB | Thompson]] = {"LinUCB": LinUCB, "Thompson": Thompson}


def save_policy(policy: LinUCB | Thompson, path: FilePath) -> None:
    """Write the policy's whole state, open choices included, over any earlier file at `path`."""
    if type(policy) not in POLICIES.values():
        raise InputError(
            f"save_policy takes a LinUCB or Thompson policy first, not a {type(policy).__name__}."
        )
    state = policy.to_dict()
    with replacing(path) as temporary:
        temporary.write_bytes(_encoded({**state, "sha256": _checksum(state)}))


def load_policy(path: FilePath) -> LinUCB | Thompson:
    """The saved policy, which goes on with the choices that it would have made."""
    path = as_path(path)
    try:
        return _decoded(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except InputError as error:
        raise InputError(f"Cannot load {path}. {error}") from None


def _decoded(data: bytes) -> LinUCB | Thompson:
    try:
        state = json.loads(data)
    except (ValueError, RecursionError):
        if FORMAT.encode() in data[:100]:
            raise InputError("The file is damaged or cut short; go back to an earlier copy.") from None
        state = None
    name = policy_name(state)
    # A state that its owner wrote out from to_dict has no checksum.
    if "sha256" in state and state.pop("sha256") != _checksum(state):
        raise InputError(
            "The file is damaged: it has changed since it was saved. Go back to an earlier copy."
        )
    if name not in POLICIES:
        raise InputError(f"It holds a {name} policy, which this release does not have.")
    return POLICIES[name].from_dict(state)


def _encoded(state: State) -> bytes:
    return json.dumps(state, separators=(",", ":")).encode()


def _checksum(state: State) -> str:
    return hashlib.sha256(_encoded(state)).hexdigest()
