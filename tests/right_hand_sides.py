"""Right-hand sides as people write them for SciPy. Each has three states, and is called as `f(t, y, k)`."""

import bisect
import functools
import math
from math import exp, sin

import numpy as np
import scipy.sparse
from scipy import interpolate, linalg, signal, special, stats

CASES = {}
NEED_SOURCE = set()
A = np.array([[-1.0, 0.0, 0.5], [0.0, -2.0, 0.0], [1.0, 0.3, -1.0]])
KNOTS, VALUES = np.array([0, 0.2, 0.5, 0.6, 0.9, 1.5]), np.array([1, 3, 0, 0, 2, 1.5])


def case(f):
    CASES[f.__name__] = f
    return f


def needs_source(f):
    NEED_SOURCE.add(f.__name__)
    return case(f)


@case
def unpacking(t, y, k):
    a, b, c = y
    total = a
    total += b
    return [-k * a * b, a**2 / (k + a) - b, 2**-c - abs(total) + np.sin(t)]


@case
def filling(t, y, k):
    rates = np.zeros_like(y)
    rates[1:] = k * (y[:-1] - y[1:])
    rates[0] = -np.sum(y) / len(y)
    rates[1:] -= np.exp(-y[1:])
    np.add.at(rates, [0, 0], y[1:])
    return rates


@case
def linear_algebra(t, y, k):
    return A @ y + np.dot(A, y) - y @ A + A.dot(y) - k * np.linalg.norm(y) + np.outer(y, y).sum(axis=0)


@case
def branching(t, y, k):
    switch = np.where((y > 0.3) & ~(y > 0.8) | (t < 0), 1.0, k)
    return -switch * y + np.where(t >= 0.5, y[0], 0) - np.clip(y, 0.3, 0.5) + np.maximum(y[0], k) - np.max(y)


@case
def arrays(t, y, k):
    joined = np.concatenate([y[:1], np.diff(y)]) + np.roll(y, 1) - y.mean() + np.cumsum(y) - np.prod(y)
    return np.tanh(np.array([y[0], y[1], k])) * joined - sum(y) + np.interp(t, [0.2, 0.6, 0.8], [0, 1, 0.5])


@case
def rare_functions(t, y, k):
    a, b, c = y
    return (
        np.expm1(-a) + np.log1p(b) + np.log2(k) + np.cbrt(-k) + np.hypot(a, b) + np.sign(-k) + special.expit(c),
        -k % 0.3 + -k // 0.3 + np.fmod(-k, 0.3) + np.ceil(k) + np.trunc(-k) + np.heaviside(k, 0.5) + 3,
        np.sqrt(k) + np.square(a) + np.exp2(-c) + np.arctan(b) + np.log1p(1e-3 * k) + np.clip(k, 0, 0.5),
    )


@case
def statements(t, y, k):
    dose = 0
    if 0.2 <= t < 0.4:
        dose = 2
    elif (t > 0.8 and not y[0] > 5) or y[1] < 0:
        dose += k
    if t < 0.5:
        light = 1.0
    elif t >= 0.5:
        light = y[2]
    return [dose - y[0], light if y[0] > k else -light, (t > 0.3 and y[0]) or 0.5]


@case
def early_returns(t, y, k):
    if t < 0.1:
        return np.zeros(3)
    for start in (0.2, 0.5, 0.8):
        if start <= t < start + 0.1:
            return [1, k, -y[2]]
    if y[0] < 0:
        raise ValueError("negative")
    assert k > 0
    return -y


@case
def loops(t, y, k):
    rates, count, total = [], 0, 0.0
    for x in y:
        if x < 0.3:
            rates.append(1 - x)
            continue
        count += 1
        rates.append(-k * x)
    for limit in (0.3, 0.6):
        if t < limit:
            break
        total += 1
    else:
        total *= 2
    rates[0] += total + sum(1 for _ in range(count))
    rates[1] += sum(x for x in y if x > 0.5) + len([x for x in y if x > 0.35])
    return rates


@case
def choices_that_are_not_numbers(t, y, k):
    phase = "day" if t % 0.5 < 0.25 else "night"
    law = math.sin if t < 0.6 else np.cos
    row = {"day": (1, 2), "night": (0, k)}[phase]
    extra = None if t < 0.3 else y[1]
    match phase:
        case "day" if t > 0.5:
            gain = 2
        case _:
            gain = 1
    return row[0] * gain - y[0], law(row[1]), 0 if extra is None else extra


@case
def builtins(t, y, k):
    low, _, high = sorted(y)
    return [
        max(0, min(t, 0.6, y[0])) - abs(y[0]) + max(x * k for x in y) + pow(t, 2) + divmod(t, 0.4)[0],
        float(y[0]) - int(3 * t) + round(4 * t) + round(t, 1) / 10 + any(x > 1 for x in y) + all(y > 0.3) - y[1],
        low - high + bool(t > 0.5) + max(y, key=abs) / 2 + (int(4 * t) in (1, 3)),
    ]


def hill(x, half=0.5, *, n=2):
    if x <= 0:
        return 0.0
    return math.pow(x, n) / (half**n + math.pow(x, n))


@functools.cache
def cached(t):
    return exp(-t)


@case
def the_math_module(t, y, k):
    from math import tanh

    a, b, c = y
    return [
        exp(-t) + sin(math.pi * t) - math.sqrt(a * a + 1) + math.log(k + 1, 3) + hill(b, n=3) + cached(t) + tanh(c),
        math.atan2(t - 0.5, -k) + math.hypot(a, b, c) + math.floor(2 * t) + math.erf(a) - math.fabs(b) + math.lgamma(k),
        math.copysign(1, t - 0.3) + math.fsum(map(math.cos, y)) + math.prod(y) + math.isnan(a) + math.radians(t),
    ]


class Reactor:
    def __init__(self):
        self.buffer, self.feed, self.__loss = np.zeros(3), interpolate.interp1d([-1, 9], [0, 5]), 0.3

    @property
    def loss(self):
        return math.exp(self.last) * self.__loss

    def uptake(self, x):
        return math.log1p(x * x) if x > 0.5 else 0

    def __call__(self, t, y, k):
        self.last = -t
        self.buffer[:] = -self.loss * y
        if t > 0.5:
            self.buffer[0] += self.feed(t)
        self.buffer[1] += k * self.uptake(y[0])
        return self.buffer.copy()


CASES["an_object"] = Reactor()


def make_closure():
    out, forcings = np.empty(3), {"heat": interpolate.CubicSpline(KNOTS, VALUES), "cold": math.cos}
    shifted = functools.partial(hill, half=0.2)

    def a_closure(t, y, k, scale=np.ones(3)):  # noqa: B008
        def inner(x):
            return math.exp(-k * x)

        out[:] = forcings["heat"](t), forcings["cold"](t), inner(y[0]) + shifted(y[1])
        return out * scale - y

    return a_closure


case(make_closure())


@case
def filled_arrays(t, y, k):
    rates, flux, jacobian = np.zeros(len(y)), np.empty(4, dtype=float), np.eye(3)
    flux[0], flux[-1] = 0, k
    flux[1:-1] = -np.diff(y)
    jacobian[0, 1] = -y[2]
    np.fill_diagonal(jacobian, -k)
    for i in range(3):
        rates[i] += flux[i] - flux[i + 1]
    constant = A.copy()
    constant[1] *= t
    rates += jacobian @ y + constant.dot(y) + np.full(3, k) + np.ones_like(y) * np.linspace(0, 1, 3)
    column = np.zeros((3, 1), np.float64)
    column[2] = y[0]
    return np.array(rates, dtype=np.float64) + np.asarray(y, float) / 9 + column.ravel() - np.fromiter(iter(y), float)


@case
def masks(t, y, k):
    y = np.array(y)
    y[y < 0.3] = 0.3
    rates, high = -y, y > 0.5
    rates[high] = -k * y[high] ** 2
    rates[~high] += t
    rates[(y > 0.35) & high] *= 2
    rates[0] += y[high].sum() + np.sum(A[0][y > 0.35]) + np.count_nonzero(high) + len(y[high])
    rates[np.where(y > 1.1)] -= 0.1
    if np.any(y > 1) or high.all():
        rates[2] += 1
    return rates


@case
def truths(t, y, k):
    a, b = y[0] > 0.5, y[1] > 0.1
    stored = np.zeros(2)
    stored[0], stored[1] = a, b
    return [
        0.1 * (a + b) + 0.1 * a * b + sum([a, b]) - y[0] + stored[0] + stored[1],
        np.sum(y > 0.1) + int(a) + int(b) + ((k > 0) + (k > 0.1)) + ((y > 0.1) + (y > 0.3))[0] - y[1],
        (y > 0.1).mean() + (y > 0.1).astype(float) @ y / 9 + ((t < 0.2) + (t > 0.7)) + ((not t > 0.1) + (not t > 0.4)),
    ]


@case
def selections(t, y, k):
    steps = np.select([t < 0.2, t < 0.6], [1, y[0]], default=k) + np.heaviside(t - 0.5, 1)
    pieces = np.piecewise(y, [y < 0.5, y < 0.3], [lambda x: x**2, 1, np.sin]) + np.piecewise(t, [t > 0.4], [2])
    share = np.nan_to_num(np.where(t > 0.5, t, np.nan), nan=0.2) + np.divide(y, t - 2, out=np.zeros(3), where=t > 0.3)
    return steps - pieces + share + np.vectorize(hill)(y) + np.maximum([y[0], k, 0], 0.5) + np.fmax(t, np.nan) - y


@case
def more_numpy(t, y, k):
    padded = np.pad(y, 1, mode="edge")
    smooth = np.convolve(padded, [1, -2, 1], "valid") + np.gradient(y, 0.5) + np.cross(y, [0, 0, k]) + np.sort(y) / 9
    scalars = np.polyval([1, -2, k], t) + np.poly1d([1, 0])(t) + np.trapezoid(y) + np.std(y) + np.median(y) / 9
    more = np.round(2 * t) + np.sinc(t) + np.logaddexp(t, k) + np.arctan2(k, t - 0.5) + np.einsum("i,i", y, y) / 99
    return smooth + (scalars + more) / 9 + np.r_[k, y[:2]] / 9 + np.append(y[1:], 0) / 9 + np.hstack([t, y[1:]]) - y


SPARSE = scipy.sparse.csr_array(A)


@needs_source
def matrices(t, y, k):
    mass = np.array([[0, 2 + np.cos(y[0]), 0], [1, k, 0], [0, t, 3]])
    constant = np.linalg.inv(A) @ linalg.expm(A) @ y / 9 + linalg.solve(A, y) / 9
    return np.linalg.solve(mass, -y) + constant + SPARSE @ y + SPARSE.dot(y) + y @ SPARSE - np.linalg.norm(y, 1)


@needs_source
def looked_up(t, y, k):
    doses = [1, 0, 3, k]
    return [
        doses[int(t * 5) % 4] + VALUES[min(int(t / 0.3), 2)] + A[int(2 * t) - 3, 0],
        VALUES[np.searchsorted(KNOTS, t, side="right") - 1] + doses[bisect.bisect([0.3, 0.7], t)],
        np.digitize(t, KNOTS) + y[np.argmax(y)] / 9 + (1, 2)[int(t > 0.5)],
    ]


@case
def tables(t, y, k):
    return [
        np.interp(t, [0, 0.5, 1], np.array([200, 100, 0], np.uint8)) / 100 + np.interp(t, [0.2, 0.7], [k, 1], -1, 2),
        np.interp(t, [0.1, 0.3], [0, 1], period=0.4) + np.interp(t, [0, 0.5, 0.5, 1], [0, 0, 1, 1]),
        np.interp(y, KNOTS, VALUES).sum() / 9 + np.interp(t, [0, k, 1], [0, 1, 0]),
    ]


class Pool:
    def __init__(self, y):
        self.total = math.fsum(y)


@needs_source
def schedules(t, y, k):
    by_day, day = {0: 2, 2: k, 3: 1}, int(5 * t)
    nearest = VALUES[np.argmin(abs(KNOTS - t))] + VALUES[t >= KNOTS][-1] + np.nanmean(y) + np.allclose(y, 0)
    return by_day.get(day, 0) + by_day[2 + day % 2], nearest, Pool(y).total + np.exp([[t, 1], [0, k]]).sum()


KINDS = ("linear", "nearest", "nearest-up", "previous", "next", "zero", "slinear", "quadratic", "cubic")
FILLED = [interpolate.interp1d(KNOTS[1:5], VALUES[1:5], kind, bounds_error=False, fill_value=(4, 5)) for kind in KINDS]
EXTENDED = [interpolate.interp1d(KNOTS[:5], VALUES[:5], kind, fill_value="extrapolate") for kind in KINDS]
COLUMNS = interpolate.interp1d(KNOTS, np.outer([1, 2, 3], VALUES), bounds_error=False, fill_value=0)


@case
def kinds_of_interp1d(t, y, k):
    made_here = interpolate.interp1d(KNOTS, 2 * VALUES)
    return COLUMNS(t) + np.array([sum(f(t) for f in FILLED), sum(float(f(t)) for f in EXTENDED), made_here(t).item()])


SPLINES = [
    interpolate.CubicSpline(KNOTS, VALUES),
    interpolate.CubicSpline(KNOTS, 2 * KNOTS),
    interpolate.CubicSpline([0, 0.1, 0.3], [1, 2, 1], bc_type="periodic"),
    interpolate.PchipInterpolator(KNOTS, VALUES),
    interpolate.Akima1DInterpolator(KNOTS, VALUES),
    interpolate.make_interp_spline(KNOTS, VALUES, k=5),
    interpolate.make_interp_spline(KNOTS, KNOTS),
    interpolate.make_smoothing_spline(KNOTS, VALUES, lam=0.01),
    interpolate.UnivariateSpline(KNOTS, VALUES, s=1),
    interpolate.InterpolatedUnivariateSpline(KNOTS[:5], VALUES[:5], k=2, ext="const"),
    interpolate.InterpolatedUnivariateSpline(KNOTS[:5], VALUES[:5], k=1, ext="zeros"),
    interpolate.PPoly([[1, -1], [0, 2]], [0, 0.5, 1]),
    interpolate.BPoly([[1, 2], [3, 0], [0, 1]], [0, 0.5, 1]),
]
TCK, CURVE = interpolate.splrep(KNOTS, VALUES), interpolate.CubicSpline(KNOTS, np.outer(VALUES, [1, 2, 3]))


@case
def splines(t, y, k):
    slopes = SPLINES[0](t, 1) + SPLINES[3].derivative()(t) + SPLINES[5](t, nu=2) / 99
    return CURVE(t) + SPLINES[3](y / 99) + [sum(spline(t) for spline in SPLINES), slopes, interpolate.splev(t, TCK)]


RECORDING = interpolate.interp1d([0.2, 0.6], [1, 3])


@case
def handlers(t, y, k):
    try:
        supply = float(RECORDING(t))
    except ValueError:
        supply = 0.5
    try:
        root = math.sqrt(t - 0.5)
    except Exception:
        root = -1
    try:
        ratio = 1 / float(max(0, int(2 * t)))
    except ZeroDivisionError:
        ratio = 3
    return supply, root, ratio


@case
def special_functions(t, y, k):
    pulses = (
        stats.norm.pdf(t, 0.5, 0.1) + stats.norm(0.3, scale=k).cdf(t) + signal.square(9 * t) + signal.sawtooth(9 * t)
    )
    scalars = special.gamma(k) + special.gammaln(t + 1) + special.exprel(t) + special.xlogy(t, t) + special.logit(k / 2)
    return (
        special.erf(y)
        + special.erfc(y) * special.ndtr(t)
        + special.softmax(y)
        + scalars
        + pulses
        - special.logsumexp(y)
    )


@case
def inspecting(t, y, k):
    print(f"t = {t:.2f}", y)
    scale = 1 if isinstance(t, float) and np.isscalar(k) and np.ndim(t) == 0 else 2
    if not np.all(np.isfinite(y)):
        return np.zeros_like(y)
    y = np.atleast_1d(y).reshape(-1, 1)
    return (-scale * y * np.float64(k)).flatten().tolist()
