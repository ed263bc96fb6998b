"""The files in policies_v2/ are frozen: a later release must open each whole, and never regenerates one.

expected.json holds what each policy said just after it was saved.
"""

import json
from pathlib import Path

import pytest

import fewtrials as ft

FROZEN = Path(__file__).with_name("policies_v2")
EXPECTED = json.loads((FROZEN / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_and_goes_on_as_it_would_have(name):
    path, expected = FROZEN / f"{name}.json", EXPECTED[name]
    policy = ft.load_policy(path)
    assert (type(policy).__name__, policy.pending) == (expected["policy"], len(expected["open"]))
    for field in ("arms", "context_columns", "samples"):
        assert getattr(policy, field) == expected[field]
    if expected["means"]:
        assert policy.predict(**expected["offer"]) == pytest.approx(expected["means"])
    assert [policy.choose(**expected["offer"]).arm for _ in range(8)] == expected["next_arms"]

    policy = ft.load_policy(path)
    for choice in expected["open"]:
        policy.update(choice, 1)
    assert (policy.pending, policy.samples) == (0, expected["samples"] + len(expected["open"]))


@pytest.mark.parametrize("name", [*EXPECTED, "../policy_v2"])
def test_it_is_what_this_release_writes(name):
    """If this fails, the format has changed and needs a new version."""
    state = json.loads((path := FROZEN / f"{name}.json").read_text())
    del state["sha256"], state["ancestors"]
    assert ft.load_policy(path).to_dict() == state
