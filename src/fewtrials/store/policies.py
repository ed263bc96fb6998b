"""Online policies in files: JSON with a checksum, written whole or not at all.

A policy knows the digests of the files that it was loaded from or saved to, and replaces only those. So a
save never drops what another worker has learned in the meantime.
"""

import hashlib
import json
from pathlib import Path

from fewtrials.atomic import FilePath, as_path, explaining_writes, replacing, require_replaceable
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.online.formats import FORMAT, policy_name
from fewtrials.online.inputs import State
from fewtrials.online.linucb import LinUCB
from fewtrials.online.thompson import Thompson
from fewtrials.store.folder_lock import folder_lock

POLICIES: dict[str, type[LinUCB | Thompson]] = {"LinUCB": LinUCB, "Thompson": Thompson}
# A policy remembers this many files, one for each path, such as those of a rotation of backups.
KEPT_FILES = 1000
DIGEST_DIGITS = 24


def save_policy(policy: LinUCB | Thompson, path: FilePath, *, overwrite: bool = False) -> None:
    """Write the policy's whole state, open choices included.

    Without `overwrite`, it replaces only a file that this policy was loaded from, has saved or has merged.
    """
    if type(policy) not in POLICIES.values():
        raise InputError(
            f"save_policy takes a LinUCB or Thompson policy first, not a {type(policy).__name__}."
        )
    path = as_path(path)
    require_replaceable(path)
    with explaining_writes(path), folder_lock(path.resolve().parent):
        earlier = _digest_of(path)
        if earlier and earlier not in policy._files and not overwrite:
            raise _refusal(path)
        ancestors = [digest for digest in policy._files if digest != earlier][-KEPT_FILES:]
        data = _encoded({**policy.to_dict(), "ancestors": ancestors})
        data = data[:-1] + _ending(hashlib.sha256(data).hexdigest())
        with replacing(path) as temporary:
            temporary.write_bytes(data)
        policy._files = [*ancestors, _digest(data)]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_DIGITS]


def _digest_of(path: Path) -> str | None:
    """None where there is nothing to lose."""
    if not path.exists() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_DIGITS]


def _refusal(path: Path) -> FewtrialsError:
    with path.open("rb") as file:
        is_policy = _begins_as_policy(file.read(100))
    if is_policy:
        return FewtrialsError(
            f"{path} holds a policy that this one did not come from, or that another has saved since. Keep "
            "what both have learned with policy.merge(load_policy(path)) and save again, choose another "
            "name, or replace it with overwrite=True."
        )
    return FewtrialsError(
        f"{path} already exists, and is not a saved policy. Choose another name, or replace it with "
        "overwrite=True."
    )


def _begins_as_policy(data: bytes) -> bool:
    return FORMAT.encode() in data[:100]


def load_policy(path: FilePath) -> LinUCB | Thompson:
    """The saved policy. It goes on to choose the arms that it would have, under new ids."""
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
        if _begins_as_policy(data):
            raise InputError("The file is damaged or cut short; go back to an earlier copy.") from None
        state = None
    name = policy_name(state)
    # A state that its owner wrote out from to_dict has no checksum.
    if "sha256" in state and not _matches(state.pop("sha256"), data, state):
        raise InputError(
            "The file is damaged: it has changed since it was saved. Go back to an earlier copy."
        )
    if name not in POLICIES:
        raise InputError(f"It holds a {name} policy, which this release does not have.")
    policy = POLICIES[name].from_dict(state)
    policy._files = [*state.get("ancestors", ()), _digest(data)]
    return policy


def _encoded(state: State) -> bytes:
    return json.dumps(state, separators=(",", ":")).encode()


def _ending(checksum: str) -> bytes:
    """The checksum is the last field, and is of the object without it."""
    return f',"sha256":"{checksum}"}}'.encode(errors="replace")


def _matches(checksum: str, data: bytes, state: State) -> bool:
    """A file that an editor has only laid out anew is as good as the one saved."""
    saved = data.removesuffix(_ending(checksum)) + b"}"
    return (
        checksum == hashlib.sha256(saved).hexdigest()
        or checksum == hashlib.sha256(_encoded(state)).hexdigest()
    )
