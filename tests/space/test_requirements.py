import pytest

from fewtrials.space.requirements import Limit, parse_limits


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("impurity <= 2", [("impurity", -1, 2)]),
        ("2≥impurity (%)", [("impurity (%)", -1, 2)]),
        ("110 < viscosity <= 1.3e2", [("viscosity", 1, 110), ("viscosity", -1, 130)]),
        ("a >= -1 and `b<c and d` < 3/2", [("a", 1, -1), ("b<c and d", -1, 1.5)]),
        ("retention >= control - 0.01", [("retention", 1, -0.01, 1)]),
        ("p95 latency <= 1.05 * control", [("p95 latency", -1, 0, 1.05)]),
    ],
)
def test_limits_are_read_as_people_write_them(text, limits):
    assert parse_limits(text) == [Limit(*limit) for limit in limits]


@pytest.mark.parametrize(
    "text",
    ["a", "a == 2", "a < b", "1 < 2", "a <= 2%", "a < 1,5", "< 3", "a < 1/0", "a < 1 or b < 2", "a + b < 3"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="Cannot read the requirement"):
        parse_limits(text)
