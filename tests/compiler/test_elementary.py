"""The polynomial exp, log, tanh and powers against NumPy, over every exponent of both precisions."""

import numpy as np
import pytest
from traced import on_rows

from odeleap.compiler import elementary
from odeleap.compiler.values import constant

pytestmark = [pytest.mark.parametrize("dtype", [np.float32, np.float64]), pytest.mark.filterwarnings("ignore")]


def every_size(dtype):
    """Both signs from the smallest subnormal to the largest number, densely where exp lives, and the specials."""
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    sizes = np.exp2(random.uniform(limits.minexp - limits.nmant, limits.maxexp, 20_000))
    dense = [random.uniform(0, top, 10_000) for top in (0.3, 3, 1.01 * np.log(limits.max))]
    ends = [0, 1, 1 - limits.epsneg, 1 + limits.eps, limits.tiny, limits.max, np.inf, np.nan]
    sizes = np.concatenate([sizes, *dense, ends]).astype(dtype)
    return np.concatenate([sizes, -sizes])


def assert_within(got, expected, ulps):
    """Results within a factor of two of the subnormals may be flushed to zero."""
    limits = np.finfo(got.dtype)
    expected = expected.astype(got.dtype)
    close = np.isclose(got, expected, ulps * limits.eps, 2 * limits.tiny, equal_nan=True)
    assert close.all(), (got[~close][:5], expected[~close][:5])


@pytest.mark.parametrize(("name", "ulps"), [("exp", 4), ("log", 4), ("tanh", 40)])
def test_one_argument(name, ulps, dtype):
    x = every_size(dtype)
    got = on_rows(lambda row, _: [getattr(elementary, name)(row[0])], dtype)(x[:, None])[:, 0]
    assert_within(got, getattr(np, name)(x.astype(np.float64)), ulps)


def test_powers_lose_no_more_than_their_logarithm(dtype):
    random = np.random.default_rng(1)
    base = every_size(dtype)
    base = base[np.isfinite(base)]
    exponent = random.uniform(-5, 5, len(base)).astype(dtype)
    exponent[::2] = exponent[::2].round()  # negative bases have only whole powers
    got = on_rows(lambda row, _: [elementary.power(row[0], row[1])], dtype)(np.c_[base, exponent])[:, 0]
    expected = np.power(base.astype(np.float64), exponent)
    assert_within(got, expected, 8 + 4 * np.nan_to_num(abs(np.log(abs(expected))), posinf=0))


def test_powers_at_their_edges(dtype):
    bases, exponents = [0, 1, -1, 2, -2, 0.5, np.inf, np.nan], [0, 1, 2, 3, -1, -2, 0.5, 2.5, np.inf, -np.inf, np.nan]
    pairs = np.array([(base, exponent) for base in bases for exponent in exponents])
    got = on_rows(lambda row, _: [elementary.power(row[0], row[1])], dtype)(pairs)[:, 0]
    assert_within(got, np.power(*pairs.T), 16)


def test_constant_exponents(dtype):
    exponents, x = [-3, -1, 0, 0.5, 1, 2, 2.5, 7, 64, 65], np.linspace(-2, 2, 41).astype(dtype)
    got = on_rows(lambda row, _: [elementary.power(row[0], constant(one)) for one in exponents], dtype)(x[:, None])
    assert_within(got, np.power.outer(x.astype(np.float64), exponents), 400)
