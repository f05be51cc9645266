"""Putting a predicted state back on its conservation laws."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from odeleap.compiler.elementary import limits
from odeleap.compiler.tracing import Variable
from odeleap.compiler.values import Value, constant, convert, maximum, truth
from odeleap.kernels.networks.encoding import Encoding, Feature, coarse_unit
from odeleap.kernels.sparse_lu import SparseLu
from odeleap.kernels.vectors import Space

_LARGEST_UNROLLED_LAWS = 40  # tuned: unrolled code is quicker to run, and slower to compile
_DAMPING = 1e-6  # two laws whose only nonzero member is shared would make the system singular
_EMPTY = 1e-20  # so would a law whose members are all zero
_LARGEST_MULTIPLIER = 1e3  # tuned: a larger one means that a nearly empty pool had to make up a whole total


@dataclass(frozen=True)
class _Pool:
    """States that are in the same laws in the same proportions, which the solve can take as one.

    A state's weight in a law, over the law's unit, is its own weight here times that of the pool.
    """

    members: dict[Feature, float]
    laws: dict[int, float]


def conserve(
    encoding: Encoding,
    before: Mapping[str, Value],
    predicted: Mapping[str, Value],
    store: Callable[[str, Value], None],
    unseen: Mapping[str, Value] | None = None,
) -> Value:
    """Store the new states, with the totals of `before`. Return the lanes where a modest correction achieved that.

    `predicted` holds the states over their features' units. Each moves in proportion to its size, so that an empty
    pool stays empty and none turns negative. `unseen` is added to the states first.
    """
    features = {feature.name: feature for feature in encoding.predicted}
    after = {name: convert(x, before[name].type.kind) * features[name].unit for name, x in predicted.items()}
    after |= {name: after[name] + digits for name, digits in (unseen or {}).items()}
    laws = [{features[name]: w for name, w in total.weights if name in features} for total in encoding.totals]
    laws = [law for law in laws if law]
    modest = Variable(_correct(laws, before, predicted, after) if laws else truth(True))
    bound = {one.name for law in laws for one in law if one.transform == "root"}
    for name, value in after.items():  # one at a time, so that each leaves the registers as soon as it is known
        if name in bound:
            modest.value &= value >= -float(limits(value).eps) * features[name].scale
        store(name, maximum(value, 0) if name in bound else value)
    return modest.value


def _correct(
    laws: Sequence[Mapping[Feature, float]],
    before: Mapping[str, Value],
    predicted: Mapping[str, Value],
    after: dict[str, Value],
) -> Value:
    """Move `after` onto the laws, and return the lanes where the multipliers are modest."""
    moving = {
        one: predicted[one.name] if one.transform == "root" else constant(one.scale / one.unit)
        for law in laws
        for one in law
    }

    def shortfall(pool: _Pool) -> Value:
        return _total((before[one.name] - after[one.name]) * weight for one, weight in pool.members.items())

    sizes = [max(abs(weight) * one.scale for one, weight in law.items()) for law in laws]
    pools, sizes = _pools(laws, [coarse_unit(size) for size in sizes]), [size / coarse_unit(size) for size in sizes]
    masses, shortfalls = [], []
    for pool in pools:  # a variable is computed where it is set, so both sums are taken while the members are at hand
        terms = (moving[one] * -(weight * one.unit * weight * one.scale) for one, weight in pool.members.items())
        masses.append(Variable(_total(terms)))
        shortfalls.append(Variable(shortfall(pool)))
    space = Space(len(laws), unrolled=len(laws) <= _LARGEST_UNROLLED_LAWS)
    lu = _factored(pools, [mass.value for mass in masses], sizes, space)

    modest, kind = truth(True), next(iter(after.values())).type.kind
    # The solve is in float32, so float64 states get a second round, against their own residual.
    for turn in range(1 if kind == "f32" else 2):
        residuals, multipliers = space.new(), space.new()
        missing = [shortfall(pool) for pool in pools] if turn else [one.value for one in shortfalls]
        for k in range(len(laws)):
            terms = (amount * pool.laws[k] for pool, amount in zip(pools, missing, strict=True) if k in pool.laws)
            residuals[k] = convert(_total(terms), "f32")
        lu.solve(residuals, multipliers)
        for pool in pools:
            change = _total(multipliers[k] * weight for k, weight in pool.laws.items())
            for one, weight in pool.members.items():
                after[one.name] += convert(change * (weight * one.scale) * moving[one], kind) * one.unit
        for k, size in enumerate(sizes):
            modest &= abs(multipliers[k]) < _LARGEST_MULTIPLIER / size
    return modest


def _pools(laws: Sequence[Mapping[Feature, float]], units: Sequence[float]) -> list[_Pool]:
    alike: dict[tuple[tuple[int, float], ...], dict[Feature, float]] = {}
    for one in dict.fromkeys(one for law in laws for one in law):
        weights = {k: law[one] for k, law in enumerate(laws) if one in law}
        first, *_ = weights.values()
        alike.setdefault(tuple((k, weight / first) for k, weight in weights.items()), {})[one] = first
    pools = []
    for proportions, members in alike.items():
        unit = coarse_unit(max(abs(weight) * one.scale for one, weight in members.items()))
        in_laws = {k: proportion * unit / units[k] for k, proportion in proportions}
        pools.append(_Pool({one: weight / unit for one, weight in members.items()}, in_laws))
    return pools


def _factored(pools: Sequence[_Pool], masses: Sequence[Value], sizes: Sequence[float], space: Space) -> SparseLu:
    """The masses are negative, because the LU inverts minus its matrix."""
    terms: dict[tuple[int, int], list[Value]] = {}
    for pool, mass in zip(pools, masses, strict=True):
        for i, left in pool.laws.items():
            for j, right in pool.laws.items():
                terms.setdefault((i, j), []).append(mass * (left * right))
    matrix = {place: _total(one) for place, one in terms.items()}
    for k, size in enumerate(sizes):
        matrix[k, k] = matrix[k, k] * (1 + _DAMPING) - _EMPTY * size * size
    lu = SparseLu([[j for j in range(space.size) if (i, j) in matrix] for i in range(space.size)], space)
    lu.factor(constant(0), matrix)
    return lu


def _total(terms: Iterable[Value]) -> Value:
    first, *others = terms
    return sum(others, first)
