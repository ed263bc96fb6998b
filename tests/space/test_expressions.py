import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewtrials.errors import InputError
from fewtrials.record.candidates import as_space, parse_factors
from fewtrials.space import expressions

SPACE = as_space(
    {
        "temp": [60, 80, 100],
        "temp (max)": [-1, 0.1, 0.2],
        "the ligand": ["XPhos", "a & b", "temp"],
        "lambda": [True, False],
        "dose": ["none", 5],
    }
)


def forbidden(space, condition):
    return expressions.forbidden(space.factors, space.points, condition)


def test_conditions_see_the_levels_before_they_are_rounded():
    space = as_space(parse_factors(["a=0..1:7", "b=0..1:7", "c=0..1:7"]))
    blends = space.points[~forbidden(space, "a + b + c != 1")]
    assert len(blends) == 28
    assert [0.3333] * 3 in blends.tolist()
    for third in ("a == 0.3333", "a == 1/3", "0.3333 <= a <= 0.3333", "3 * a == 1"):
        assert forbidden(space, third).sum() == 49


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("temp + 2.5*temp (max) > 80", lambda t, m, **_: t + 2.5 * m > 80),
        ("60 < temp <= 80", lambda t, **_: t == 80),
        ("the ligand == 'a & b' and not lambda", lambda g, s, **_: g == "a & b" and not s),
        ("'temp' != `the ligand`", lambda g, **_: g != "temp"),
        ("temp > 60 & dose = 5 | lambda", lambda t, d, s, **_: (t > 60 and d == 5) or s),
        ("temp in (60, 100)", lambda t, **_: t != 80),
        ('the ligand not in ["XPhos", "temp"]', lambda g, **_: g == "a & b"),
        ("lambda == False and dose == 'none'", lambda s, d, **_: not s and d == "none"),
        ("(temp > 60) + lambda > 1", lambda t, s, **_: t > 60 and s),
        ("max(temp, 70, 0)^2 < 5000", lambda t, **_: t == 60),
        ("temp (max) + 0.1 > 0.3", lambda **_: False),
        ("temp (max) + 0.1 - 0.3 == 0", lambda m, **_: m == 0.2),
        ("temp (max) > 0 and log(temp (max)) < -2", lambda m, **_: m == 0.1),
        ("temp > 9**9**9", lambda **_: False),
        (["temp == 60", "temp == 100"], lambda t, **_: t != 80),
        ((), lambda **_: False),
    ],
)
def test_conditions(condition, holds):
    rows = (dict(zip("tmgsd", SPACE.describe(point).values(), strict=True)) for point in SPACE.points)
    assert forbidden(SPACE, condition).tolist() == [bool(holds(**row)) for row in rows]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("tmep > 3", "'tmep' is not a factor; the nearest is 'temp'"),
        ("`the lignd` == 'XPhos'", "nearest is 'the ligand'"),
        ("the ligand == 'xphos'", "not a level of 'the ligand'; the nearest is 'XPhos'"),
        ("the ligand == XPhos", "goes in quotes"),
        ("the ligand > 3", "the ligand is not numeric"),
        ("temp", "not true or false"),
        ("temp >", "Cannot read"),
        ("temp > 70 # or lambda", "Cannot read"),
        ("log(temp (max)) > 0", "undefined at .*-1"),
        ("sqrt(1, 2) > 0", "needs one value"),
        ("(temp).real > 0", "not allowed"),
        ("__import__('math')", "not allowed"),
        ("[x for x in (1, 2)]", "not allowed"),
        ("-" * 5000 + "1 > 0", "Cannot read|too large"),
        ("1+" * 2000 + "1 > 0", "Cannot read|too large"),
        ("9" * 400 + " > 0", "too large"),
        ("1" * 30_000, "limit of 20,000"),
        (3, "forbid must be text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(condition, message):
    with pytest.raises(InputError, match=message):
        forbidden(SPACE, condition)


def test_a_condition_is_never_run(tmp_path):
    path = tmp_path / "ran"
    with pytest.raises(InputError):
        forbidden(SPACE, f"open({str(path)!r}, 'w')")
    assert not path.exists()


WORDS = ["temp", "dose", "lambda", "'none'", "log", "0", "2", "in", "not", "and", "==", *"<()[],-/^`'"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(WORDS), max_size=7))
def test_any_text_gives_a_mask_or_a_refusal(words):
    try:
        mask = forbidden(SPACE, " ".join(words))
    except InputError:
        return
    assert (mask.dtype, mask.shape) == (np.bool_, (SPACE.size,))


def test_remainders_and_quotients_are_those_of_decimals():
    space = as_space({"x": [tenths / 10 for tenths in range(-20, 21)]})
    tenths = np.arange(-20, 21)
    assert forbidden(space, "x % 0.1 == 0").all()
    assert (forbidden(space, "x % 0.3 == 0") == (tenths % 3 == 0)).all()
    assert (
        forbidden(space, "x // 0.1 == 3 or x // 0.3 == -2") == ((tenths == 3) | (tenths // 3 == -2))
    ).all()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("temp == '60'", "'60' is in quotes"),
        ("the ligand == 'water'", "choose from 'XPhos', 'a & b', 'temp'"),
    ],
)
def test_a_refusal_gives_no_misleading_hint(condition, message):
    with pytest.raises(InputError, match=message):
        forbidden(SPACE, condition)
