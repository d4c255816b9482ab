"""Any array-like is taken by value, and bad input gets an error that names it."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import krrfast as kf

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")

X = np.random.default_rng(0).integers(-9, 9, (12, 3)).astype(float)
Y = X @ [1.0, 2, -1]


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


FORMS = {
    "integer": lambda a: a.astype(np.int16),
    "float32": lambda a: a.astype(np.float32),
    "big-endian": lambda a: a.astype(">f8"),
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "pandas": lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
}


def everything(x, y):
    return [
        kf.kernel_matrix(x, x, sigma=5),
        kf.sweep(x, y, [5], [0.1], test=(x, y)).error,
        kf.sweep(x, y, [5], [0.1], cv=3).error,
        kf.KernelRidge().fit(x, y).predict(x),
        kf.regions(x).sigma_s,
    ]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_gives_the_float64_result(form):
    x, y = form(X), form(Y)
    for found, expected in zip(everything(x, y), everything(X.copy(), Y.copy()), strict=True):
        assert_array_equal(found, expected)
    assert_array_equal(x, X)
    assert_array_equal(y, Y)


def spoiled(a, value):
    a = a.copy()
    a[7] = value
    return a


SHARED = [
    ({"X": spoiled(X, np.nan)}, "X .*NaN, row 7"),
    ({"X": spoiled(X, 1e200)}, "X .*row 7"),
    ({"y": spoiled(Y, -np.inf)}, "y .*inf, row 7"),
    ({"X": X[:0], "y": Y[:0]}, "X is"),
    ({"X": X + 1j}, "X "),
    ({"X": np.ma.masked_less(X, 0)}, "X has masked"),
    ({"X": [["a", "b"]] * 12}, "X "),
    ({"X": X[:, :, None]}, "X "),
    ({"y": Y[1:]}, "y has 11 rows"),
    ({"y": Y * 1e-160}, "y is below"),
    ({"sample_weight": spoiled(np.ones(12), -1)}, "sample_weight .*row 7"),
    ({"sample_weight": np.zeros(12)}, "sample_weight is zero"),
    ({"sample_weight": np.ones(5)}, "sample_weight has 5"),
    ({"feature_scales": [1, 2]}, "feature_scales has 2"),
    ({"feature_scales": [1, 0, 1]}, "feature_scales must"),
    ({"kernel": "rbf"}, "kernel must be one of 'gaussian'"),
    ({"kernel": "precomputed"}, "X must be a square"),
    ({"fit_intercept": "no"}, "fit_intercept"),
    ({"precision": "quad"}, "precision"),
    ({"backend": "torch"}, "backend"),
    ({"threads": 0}, "threads"),
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *SHARED,
        ({"sigmas": [1, 0]}, "sigmas must be positive.*row 1"),
        ({"sigmas": []}, "sigmas is empty"),
        ({"lams": [-1e-9]}, "lams must not be negative"),
        ({"lams": [[1.0]]}, "lams must have one dimension"),
        ({"metric": "r2"}, "metric"),
        ({"test": X}, "test must be"),
        ({"test": (X[:, :2], Y)}, "test's Z has 2 features"),
        ({"test": (X, Y[1:])}, "test's yz has 11 rows"),
        ({"test": (X, X)}, "test's yz has 3 outputs"),
        ({"test": (X, Y), "cv": 3}, "test cannot be combined"),
        ({"cv": 1}, "cv must"),
        ({"cv": 13}, "cv must"),
        ({"cv": "kfold"}, "cv must"),
        ({"cv": 2.5}, "cv must"),
        ({"cv": []}, "cv holds out no"),
        ({"cv": [([0, 1], [12])]}, "cv has a row number outside"),
        ({"cv": [([], [1])]}, "cv must give non-empty"),
        ({"cv": [1, 2]}, "cv must give .* pairs"),
        ({"groups": [1, 2]}, "groups must have"),
        ({"groups": np.ones(12)}, "groups must name"),
        ({"groups": ["a", None] * 6}, "groups must be labels"),
        ({"groups": spoiled(Y, np.nan)}, "groups has NaN in row 7"),
        ({"X": X[:1], "y": Y[:1]}, "two rows of X"),
        ({"executor": 4}, "executor"),
        ({"progress": "yes"}, "progress"),
    ],
)
def test_a_sweep_names_the_bad_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        kf.sweep(**{"X": X, "y": Y, "sigmas": [5], "lams": [0.1], **arguments})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *SHARED,
        ({"sigma": 0}, "sigma"),
        ({"sigma": [1, 2]}, "sigma"),
        ({"lam": -1}, "lam"),
        ({"lam": np.nan}, "lam"),
        ({"rank": 0}, "rank"),
    ],
)
def test_a_fit_names_the_bad_argument(arguments, message):
    options = {"X": X, "y": Y, "sample_weight": None, **arguments}
    data = [options.pop(name) for name in ("X", "y", "sample_weight")]
    with pytest.raises(ValueError, match=message):
        kf.KernelRidge(**options).fit(*data)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": [10]}, "sizes reaches 10"),
        ({"sizes": [0.5]}, "sizes"),
        ({"sizes": []}, "sizes"),
        ({"sizes": [3], "cv": "loo"}, "cv"),
    ],
)
def test_a_learning_curve_names_the_bad_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        kf.learning_curve(X, Y, **arguments)


def test_unknown_keywords_and_sparse_input():
    for call in (
        kf.KernelRidge,
        lambda **k: kf.sweep(X, Y, **k),
        lambda **k: kf.kernel_matrix(X, **k),
    ):
        with pytest.raises(TypeError, match="gamma"):
            call(gamma=1)
    with pytest.raises(TypeError, match="X is sparse"):
        kf.sweep(scipy.sparse.csr_array(X), Y)


def test_an_array_may_start_at_any_byte(rng):
    X = rng.normal(size=(50, 3))
    shifted = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    assert not shifted.flags.aligned
    np.testing.assert_array_equal(kf.kernel_matrix(shifted), kf.kernel_matrix(X))


def test_a_test_table_must_have_the_same_columns():
    table = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match=r"test's Z has the columns \['b', 'a', 'c'\]"):
        kf.sweep(table, Y, [5], [0.1], test=(table[list("bac")], Y))


@pytest.mark.parametrize(
    ("unit", "scale"), [(1e-110, 1), (1e-200, 1), (1e-90, 1e90), (1e90, 1e-90)]
)
def test_sigma_is_not_chosen_from_distances_out_of_range(unit, scale):
    for call in (
        kf.KernelRidge(feature_scales=[scale] * 3).fit,
        kf.KernelRidgeCV(feature_scales=[scale] * 3).fit,
        kf.KernelRidgeCV(feature_scales="auto" if scale == 1 else [scale] * 3).fit,
    ):
        with pytest.raises(ValueError, match="distances in X"):
            call(X * unit, Y)
