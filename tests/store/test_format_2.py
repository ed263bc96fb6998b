"""Studies of each shape, frozen at format version 2, beside what they held. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fewtrials as ft
from tests.record.test_outcomes import history

FROZEN = Path(__file__).with_name("format_2")
SHAPES = ["campaign", "mixture", "proof", "counts", "summaries", "totals", "units", "conversions"]
SHAPES += ["mended", "blend", "censored", "control", "examples"]


@pytest.mark.parametrize("shape", SHAPES)
def test_opens_whole_knows_its_rows_again_and_goes_on(shape, tmp_path):
    study = ft.Study.open(shutil.copy(FROZEN / f"{shape}.study", tmp_path))
    held = json.loads((FROZEN / f"{shape}.json").read_text())
    assert {name: cells[-30:] for name, cells in study.export_columns().items()} == held["export"]
    outcomes = [one.observations for one in (history(study), *history(study).others)]
    sums = [[x.count.sum(), x.count @ x.mean, x.scatter.sum(), len(set(x.block))] for x in outcomes]
    np.testing.assert_allclose(sums, held["sums"])

    assert "already counted" in str(study.add(held["added"], **held["options"]))
    assert study.path.read_bytes() == (FROZEN / f"{shape}.study").read_bytes()
    assert study.best().leader is not None
    assert len(study.next(4))
