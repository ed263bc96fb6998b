import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewtrials.errors import InputError
from fewtrials.record.candidates import as_space
from fewtrials.space.terms import model_terms

LEVELS = {"x": [1, 2, 4, 7], "flow rate": [10, 20, 40], "g": ["p", "q", "r"], "C": ["u", "v"]}
SPACE = as_space(LEVELS)
COLUMNS = SPACE.columns(SPACE.points)
X, FLOW = (np.array(COLUMNS[name], float)[:, None] for name in ("x", "flow rate"))
G, C, X_CELLS = (pd.get_dummies(COLUMNS[name]).to_numpy(float) for name in ("g", "C", "x"))
CELLS = np.einsum("ij,ik->ijk", G, C).reshape(SPACE.size, -1)
rank = np.linalg.matrix_rank


def build_model(space, model, **options):
    return model_terms(space.factors, space.points, model, **options)


def model_matrix(space, model):
    return build_model(space, model, constant=True).matrix


@pytest.mark.parametrize("model", ["quadratic", "independent", "C(x) + log(flow rate):g"])
def test_any_point_gets_the_row_that_it_had_when_the_model_was_set_up(model):
    terms = model_terms(SPACE.factors, SPACE.points[20:], model)
    np.testing.assert_allclose(terms.rows(SPACE.points[:30:-1]), terms.matrix[:10:-1], atol=1e-12)
    assert np.isnan(terms.rows(SPACE.points[:1])).any() == (model != "quadratic")


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        ("main", [X, FLOW, G, C]),
        (".", [X, FLOW, G, C]),
        ("interactions", [X * FLOW, X * G, X * C, FLOW * G, FLOW * C, CELLS]),
        ("quadratic", [X * FLOW, X * G, X * C, FLOW * G, FLOW * C, CELLS, X**2, FLOW**2]),
        ("independent", [np.eye(SPACE.size)]),
        ("y ~ x*g", [G, X * G]),
        ("`the yield` ~ x", [X]),
        ("~ x:g", [X * G]),
        ("g/x", [G, X * G]),
        ("g:C", [CELLS]),
        ("x:flow rate", [X * FLOW]),
        ("C(x) + C", [X_CELLS, C]),
        ("x + C(x)", [X_CELLS]),
        ("I(x**2)", [X**2]),
        ("x + x^2 + {x * `flow rate`}", [X, X**2, X * FLOW]),
        ("poly(x, 3)", [X, X**2, X**3]),
        ("poly(x, degree=2)", [X, X**2]),
        ("log(x + 1e-3) + I(x // 2)", [np.log(X + 1e-3), X // 2]),
        ("I(x ≥ 2 && x <> 7)", [(X >= 2) & (X != 7)]),
        ("np.log(x) + I(1/x) + I(g == 'p')", [np.log(X), 1 / X, G[:, :1]]),
        ("(x + g + C)^2 - g:C", [G, C, X * G, X * C]),
        ("C*x:g", [C, X * CELLS]),
        ("0 + x", [X]),
        ("1", []),
    ],
)
def test_the_matrix_is_a_basis_of_the_model_and_the_constant(model, columns):
    matrix, expected = model_matrix(SPACE, model), np.hstack([np.ones_like(X), *columns])
    assert matrix.shape[1] == rank(matrix) == rank(expected) == rank(np.hstack([matrix, expected]))


@pytest.mark.parametrize("model", ["main", "quadratic", "x*g + I(x**2) + g:C", "log(x) + x:flow rate"])
@pytest.mark.parametrize("missing", [0, 24])
def test_units_and_the_order_of_levels_change_no_inner_product(model, missing):
    table = pd.DataFrame(COLUMNS).sort_values(["g", "C"]).iloc[missing // 2 :]
    other = table.assign(x=table.x * 1e-6, **{"flow rate": table["flow rate"] * 1e7})[::-1]
    first, second = model_matrix(as_space(table), model), model_matrix(as_space(other), model)[::-1]
    np.testing.assert_allclose(first @ first.T, second @ second.T, atol=1e-9)


def test_a_formula_is_coded_as_the_named_model_however_far_the_origin():
    near, far = (as_space({"a": [base, base + 1, base + 2], "b": [0, 5, 10]}) for base in (0, 10**9))
    named, formula = model_matrix(near, "quadratic"), model_matrix(far, "a*b + I(a**2) + I(b*b)")
    np.testing.assert_allclose(named @ named.T, formula @ formula.T, atol=1e-12)


def test_named_models_drop_what_cannot_be_carried():
    assert model_matrix(as_space({"a": [0, 1], "b": [1, 2, 3], "c": [5]}), "quadratic").shape == (6, 5)
    corner_missing = build_model(as_space(pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 0]})), "interactions")
    assert (corner_missing.matrix.shape, corner_missing.aliased) == ((3, 3), ("a:b",))


def test_a_mixture_needs_no_intercept():
    mixture = as_space(pd.DataFrame({"a": [1, 0, 0.5, 0.25], "b": [0, 1, 0.5, 0.75]}))
    assert model_matrix(mixture, "a*b - 1").shape == (4, 3)
    assert build_model(SPACE, "0 + x").matrix.shape == (SPACE.size, 1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("x + I(2*x)", r"term I\(2 \* x\) is redundant"),
        ("poly(flow rate, 3)", r"term flow rate\^3 is redundant"),
        ("C(x) + x", "term x is redundant"),
        ("quadratc", "nearest is 'quadratic'"),
        ("x + gg", "'gg' is not a factor; the nearest is 'g'"),
        ("log(g)", "g is not numeric"),
        ("log(x - 1)", "undefined at"),
        ("x + print(x)", "not allowed"),
        ("x^999999999", "from 1 to 30"),
        ("(" * 9 + "x" + ")^30" * 9, "limit of 30"),
        ("x + (g", "Cannot read"),
        ("x g", "Cannot read"),
        ("0", "no term"),
        (None, "model must be"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(InputError, match=message):
        model_matrix(SPACE, model)


@pytest.mark.parametrize("model", ["independent", ".^14", ":".join(f"C(f{i})" for i in range(14))])
def test_a_model_past_the_limit_is_refused(model):
    with pytest.raises(InputError, match="limit of 5,000"):
        model_matrix(as_space({f"f{i}": [0, 1] for i in range(14)}), model)


@settings(max_examples=100)
@given(st.lists(st.sampled_from(["x", "g", "C", "I", "poly", "'p'", *"012.+-*/:^(){},~"]), max_size=7))
def test_any_text_gives_a_matrix_or_a_refusal(words):
    try:
        matrix = model_matrix(SPACE, " ".join(words))
    except InputError:
        return
    assert rank(matrix) == matrix.shape[1]
