"""The functions of `scipy.special` that formulas can express, by name, to about 13 digits."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
lazy from scipy import special

from odeleap.model.readers.python.scalars import Traced, choose, operate

# Taylor's series serves below its limit, and Stirling's above. The first terms left out are then 3e-18 and 2e-15.
_ERF_SERIES_LIMIT, _STIRLING_LIMIT = 0.5, 20
_ERF_SERIES = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(12)]
_STIRLING_SERIES = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680]


def polynomial(x: Any, coefficients: Sequence[Any]) -> Any:
    """Horner's rule. The constant term comes first."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


@cache
def _erfc_coefficients() -> list[float]:
    """`(x + 3) exp(x²) erfc(x)` is smooth in `u = (x - 3) / (x + 3)`, from x = 0 to infinity.

    The 3 and the degree are tuned: a higher degree gives more digits, and a longer formula.
    """
    fit = np.polynomial.Chebyshev.interpolate(lambda u: 6 / (1 - u) * special.erfcx(3 * (1 + u) / (1 - u)), 22)
    return np.polynomial.chebyshev.cheb2poly(fit.coef).tolist()


def _tail(x: Any) -> Any:
    """erfc(|x|)."""
    inverse = 1 / (abs(x) + 3)
    return np.exp(-x * x) * inverse * polynomial(1 - 6 * inverse, _erfc_coefficients())


def _erfc(x: Any) -> Any:
    return choose(x < 0, 2 - _tail(x), _tail(x))


def _erf(x: Any) -> Any:
    is_small, series = abs(x) < _ERF_SERIES_LIMIT, x * polynomial(x * x, _ERF_SERIES)
    return choose(is_small, series, choose(x < 0, _tail(x) - 1, 1 - _tail(x)))


def _log_gamma(x: Any) -> Any:
    if not isinstance(x, Traced):
        return special.gammaln(x)

    def stirling(z: Any) -> Any:
        return (z - 0.5) * np.log(z) - z + math.log(math.tau) / 2 + polynomial(1 / (z * z), _STIRLING_SERIES) / z

    # Far from zero, gamma itself is out of range.
    reflected = np.log(math.pi / abs(np.sin(math.pi * x))) - stirling(1 - x)
    direct = np.log(abs(operate("gamma", x)))
    return choose(x > _STIRLING_LIMIT, stirling(x), choose(x < -_STIRLING_LIMIT, reflected, direct))


def _softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


SPECIAL: dict[str, Callable[..., Any]] = {
    "erf": _erf,
    "erfc": _erfc,
    "ndtr": lambda x: _erfc(-x / math.sqrt(2)) / 2,
    "gammaln": _log_gamma,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "log_expit": lambda x: -_softplus(-x),
    "logit": lambda x: np.log(x / (1 - x)),
    "exp10": lambda x: 10**x,
    "exprel": lambda x: choose(abs(x) < 1e-8, 1 + x / 2, np.expm1(x) / x),  # the next term, x²/6, is below rounding
    "xlogy": lambda x, y: choose(x == 0, 0.0, x * np.log(y)),
    "xlog1py": lambda x, y: choose(x == 0, 0.0, x * np.log1p(y)),
    "entr": lambda x: choose(x == 0, 0.0, -x * np.log(x)),
}
