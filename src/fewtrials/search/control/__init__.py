"""Tests against a control: lifts that hold at every look, guardrails, and the check of the split."""
