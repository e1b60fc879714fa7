"""The fast sums against the direct sum, and that against independent truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_smoother import KERNELS, hat, noisy_wave, precise_fit, span_widths
from numpy.testing import assert_allclose, assert_array_equal

from rgram import KernelSmoother
from rgram.local import cuts, direct
from rgram.local.nodes import sort
from rgram.local.solve_kernels import DEGREE, NORM, VALUE

pytestmark = pytest.mark.filterwarnings("ignore::rgram.RgramWarning")

SHAPES = {
    "uniform": lambda r, n: r.random(n),
    "skewed": lambda r, n: r.lognormal(0, 1.5, n) / 5,
    "heavy tails": lambda r, n: r.standard_cauchy(n) / 5,
    "gapped": lambda r, n: 0.3 * r.random(n) + 0.7 * r.integers(2, size=n),
    "tied": lambda r, n: r.integers(0, 11, n) / 10,
    "nearly tied": lambda r, n: (
        r.integers(0, 6, n) / 5 + r.normal(size=n) * 10.0 ** r.integers(-12, -1)
    ),
    "outlier": lambda r, n: np.r_[r.random(n - 1), 10.0 ** r.integers(1, 18)],
    "spike": lambda r, n: np.where(r.random(n) < 0.9, 0.5, r.random(n)),
}
WEIGHTS = {
    "none": lambda r, n: None,
    "zeros": lambda r, n: np.r_[1.0, r.integers(0, 3, n - 1) * (r.random(n - 1) < 0.4)],
    "wide": lambda r, n: 10.0 ** r.uniform(-12, 12, n),
    "huge": lambda r, n: np.where(r.random(n) < 3 / n, 1e300, 1e285),
}


@st.composite
def problems(
    draw, sizes=(2, 5, 12, 40, 700, 3000, 25_000), kernels=KERNELS + KERNELS[-2:] * 3
):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from(sizes))
    x = SHAPES[draw(st.sampled_from(list(SHAPES)))](random, n)
    y = np.sin(9 * x) + random.normal(size=n) * draw(st.sampled_from([0, 1]))
    y[random.integers(n)] += draw(st.sampled_from([0, 0, 1e8]))
    h = 10 ** draw(st.floats(-3, 0.5) | st.floats(-9, 5))
    own = random.choice(x, 12)
    rims = own[:6] + h * random.choice([-1, 1], 6) * (
        1 - 10.0 ** -random.integers(1, 18, 6)
    )
    crowd = own[0] + h * random.uniform(0, 0.3) * random.random(45)
    far = random.choice([x.min(), x.max()], 6) + h * random.uniform(-30, 30, 6)
    q = np.r_[own, rims, crowd, far, random.uniform(-0.1, 1.1, 12)]
    unit, offset = draw(st.sampled_from([(1, 0), (1, 1e9), (1e-30, 0), (1e40, -3e41)]))
    options = {
        "kernel": draw(st.sampled_from(kernels)),
        "degree": draw(st.integers(0, 3)),
        **draw(st.sampled_from([{"bandwidth": h * unit}] * 3 + [{"span": min(h, 1)}])),
    }
    w = WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](random, n)
    return x * unit + offset, y + offset / unit, w, q * unit + offset, options


def assert_same_as_direct(x, y, w, q, options):
    fast, slow = (
        KernelSmoother(algorithm=algorithm, **options)
        .fit(x, y, w)
        ._state.curves[0]
        .smoother
        for algorithm in ("auto", "brute")
    )
    expected = slow.at(q[None], norm=True)
    tolerance = 1e-9 * np.abs(y - y.mean()).max()
    for found in (fast.at(q[None]), fast.at(q[None], norm=True)):
        assert_array_equal(found[DEGREE], expected[DEGREE])
        assert_allclose(found[VALUE], expected[VALUE], rtol=4e-16, atol=tolerance)
    assert_allclose(found[NORM], expected[NORM], rtol=1e-6)


@settings(max_examples=400)
@given(problems())
def test_fast_sums_equal_the_direct_sum(problem):
    assert_same_as_direct(*problem)


@settings(max_examples=150)
@given(problems(sizes=[25_000], kernels=KERNELS[:-2]))
def test_cutting_at_the_rims_equals_the_direct_sum(problem):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cuts, "MANY_ROWS", 0)
        assert_same_as_direct(*problem)


@pytest.mark.parametrize("kernel", ["epanechnikov", "biweight", "triangular"])
def test_one_row_beside_a_crowd_on_the_rim(kernel):
    for seed, outlier in enumerate(10.0 ** np.arange(9, 16).repeat(5)):
        x = np.r_[np.random.default_rng(seed).random(25_000), outlier]
        options = {"kernel": kernel, "span": 1.0}
        assert_same_as_direct(x, np.sin(9 * x), None, x[-2:], options)


def test_far_extrapolation_from_many_ties(monkeypatch):
    monkeypatch.setattr(cuts, "MANY_ROWS", 0)
    x = np.random.default_rng(0).integers(0, 11, 25_000) / 10
    options = {"kernel": "epanechnikov", "degree": 3, "bandwidth": 10.0}
    q = np.r_[-9.59999999, -4.97, np.linspace(1, 1.6, 50), 10.2]
    assert_same_as_direct(x, np.sin(9 * x), None, q, options)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf, -np.inf])
def test_a_long_copy_finds_its_range_and_its_bad_values(bad, n_jobs):
    x, y = np.random.default_rng(0).normal(-1, size=(2, 600_000))
    model = KernelSmoother(0.1, n_jobs=n_jobs)
    grid = model.fit(x, y).predict_grid(2)
    assert grid["x"].to_list() == [x.min(), x.max()]
    y[-3] = bad
    with pytest.raises(ValueError, match=r"^y .*599,?997"):
        model.fit(x, y)


@pytest.mark.parametrize("kernel", ["uniform", "tricube"])
def test_many_rows_on_the_rims_need_no_sort(kernel):
    random = np.random.default_rng(0)
    x, y = random.integers(-5000, 5000, 250_000) / 1e4, random.normal(size=250_000)
    q = np.arange(-10, 11) * 0.05
    model = KernelSmoother(0.1, kernel=kernel, degree=1).fit(x, y)
    assert_allclose(model.predict(q), hat(x, q, 0.1, kernel, 1) @ y, atol=1e-11)
    assert "order" not in vars(model._state.curves[0].smoother.sample)


@settings(max_examples=100)
@given(
    st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 2, st.floats(0, 1e9)), max_size=30),
    st.floats(1e-9, 1e7),
    st.sampled_from(KERNELS),
    st.integers(0, 3),
)
def test_any_small_table_equals_the_direct_sum(rows, h, kernel, degree):
    x, y, w = np.array([(0.0, 1.0, 1.0), (1.0, 0.0, 1.0), *rows]).T
    options = {"bandwidth": h, "kernel": kernel, "degree": degree}
    assert_same_as_direct(x, y, w, np.r_[x, x + h, x - h / 2], options)


@pytest.mark.parametrize("kernel", ["gaussian", "logistic"])
@pytest.mark.parametrize("degree", [1, 2])
def test_rows_on_either_side_of_the_cut_decide_the_slope(kernel, degree):
    for depth in np.linspace(5, 70, 131):
        far = np.array([depth, depth + 3, depth + 5])
        x = np.r_[0, (np.sqrt(2 * far) if kernel == "gaussian" else far) * [1, -1, 1]]
        options = {"bandwidth": 1.0, "kernel": kernel, "degree": degree}
        assert_same_as_direct(x, np.r_[0, 1, 1, -1.0], None, np.r_[1e-3, 0.1], options)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", range(4))
def test_fits_and_derivatives_equal_least_squares(kernel, degree):
    x, y, w = noisy_wave(400)
    q = np.linspace(0, 1, 23)[::-1]
    for options, h in (
        ({"bandwidth": 0.15}, 0.15),
        ({"span": 0.3}, span_widths(x, q, 0.3)),
    ):
        model = KernelSmoother(kernel=kernel, degree=degree, **options).fit(x, y, w)
        for order in range(degree + 1):
            expected = hat(x, q, h, kernel, degree, order, w) @ y
            found = model.predict_derivative(q, order)
            assert_allclose(found, expected, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("kernel", ["epanechnikov", "gaussian"])
@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("spread", [1.0, 1e-3])
def test_direct_sum_equals_high_precision(kernel, degree, spread):
    random = np.random.default_rng(degree)
    x, y = 1e9 + spread * random.random(25), random.normal(size=25)
    w, h = 10.0 ** random.uniform(-5, 5, 25), 0.8 if kernel == "epanechnikov" else 0.1
    q = np.r_[x[:3], 1e9 + 1.1 * spread]
    model = KernelSmoother(h, kernel=kernel, degree=degree, algorithm="brute").fit(
        x, y, w
    )
    expected = [precise_fit(x, y, w, each, h, kernel, degree) for each in q]
    assert_allclose(model.predict(q), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", list(SHAPES))
def test_few_rows_need_the_direct_sum(kernel, shape, monkeypatch):
    random, asked = np.random.default_rng(2), []
    x = SHAPES[shape](random, 20_000)
    if shape == "nearly tied":
        x = x.round(1) + 1e-7 * random.normal(size=x.size)
    h = {"outlier": x.max() / 50, "nearly tied": 0.01}.get(shape, "silverman")

    def counted(*arguments):
        results = original(*arguments)
        asked.append(np.nansum(results[3]))
        return results

    original = direct.direct
    monkeypatch.setattr(direct, "direct", counted)
    KernelSmoother(h, kernel=kernel, degree=1).fit_predict(
        x, random.normal(size=x.size)
    )
    assert sum(asked) < 10 * x.size


@pytest.mark.parametrize("offset", [0, -1e9])
@pytest.mark.parametrize("outlier", [0, -1e30])
def test_sort_is_stable_whatever_the_scale(offset, outlier):
    x = np.random.default_rng(0).random(5000).round(3) + offset
    x[17] += outlier
    assert_array_equal(sort(x).rows, x.argsort(kind="stable"))
    assert_array_equal(sort(x).values, np.sort(x))


@pytest.mark.parametrize("kernel", ["tricube", "gaussian"])
def test_threads_change_no_bit(kernel):
    x, y, _ = noisy_wave(40_000)
    one, two = (KernelSmoother(kernel=kernel, degree=1, n_jobs=n) for n in (1, 2))
    assert_array_equal(one.fit_predict(x, y), two.fit_predict(x, y))
    some = slice(None, None, 1000)
    assert_allclose(one.predict(x)[some], one.predict(x[some]), atol=1e-11)


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("weight", [1.0, 1e285])
def test_far_extrapolation_from_many_rows_equals_the_direct_sum(degree, weight):
    for seed in range(6):
        random = np.random.default_rng(seed)
        x = np.r_[random.random(24_999), 1e13]
        w = np.where(random.random(x.size) < 1e-4, 1e15 * weight, weight)
        options = {"kernel": "epanechnikov", "degree": degree, "span": 1.0}
        q = np.linspace(-25, 25, 41)
        for weights in (w, np.full(x.size, weight)):
            assert_same_as_direct(x, np.sin(9 * x), weights, q, options)


def test_rows_too_close_to_square_are_singular_on_both_paths():
    x, y = np.array([0.0, 1.0, 2e-284]), np.array([1.0, 0.0, 0.0])
    assert_same_as_direct(x, y, None, x, {"bandwidth": 1.0, "degree": 1})


@pytest.mark.parametrize("seed", range(8))
def test_a_few_heavy_rows_among_many_equal_the_direct_sum(seed):
    random = np.random.default_rng(seed)
    x = SHAPES["skewed"](random, 25_000)
    w, q = WEIGHTS["huge"](random, x.size), np.linspace(-0.9, 3, 80)
    assert_same_as_direct(x, np.sin(9 * x), w, q, {"bandwidth": 1.0, "degree": 1})
