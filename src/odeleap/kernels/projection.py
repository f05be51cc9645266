"""Putting a predicted state back on its conservation laws."""

from collections.abc import Mapping

from odeleap.ir.values import Value, constant, convert, maximum, truth
from odeleap.kernels.elementary import limits
from odeleap.kernels.encoding import Encoding
from odeleap.kernels.sparse_lu import SparseLu
from odeleap.kernels.vectors import Space

_LARGEST_UNROLLED_LAWS = 40
_DAMPING = 1e-6  # two laws whose only nonzero member is shared would make the system singular


def conserve(
    encoding: Encoding, before: Mapping[str, Value], shares: Mapping[str, Value]
) -> tuple[dict[str, Value], Value]:
    """Return the new states with the totals of `before`, and the lanes where a modest correction achieved that.

    `shares` are the predicted states over their scales. Each moves in proportion to its size, so that an empty
    pool stays empty and none turns negative.
    """
    features = {feature.name: feature for feature in encoding.predicted}
    after = {name: convert(share, before[name].type.kind) * features[name].scale for name, share in shares.items()}
    laws = [{name: weight for name, weight in total.weights if name in features} for total in encoding.totals]
    laws = [law for law in laws if law]
    if not laws:
        return after, truth(True)

    units = [max(abs(weight) * features[name].scale for name, weight in law.items()) for law in laws]
    memberships: dict[str, dict[int, float]] = {}
    for k, law in enumerate(laws):
        for name, weight in law.items():
            memberships.setdefault(name, {})[k] = weight * features[name].scale / units[k]
    mobility = {name: shares[name] if features[name].transform == "root" else constant(1) for name in memberships}
    matrix: dict[tuple[int, int], Value] = {}
    for name, weights in memberships.items():
        for i, left in weights.items():
            for j, right in weights.items():
                term = mobility[name] * (-left * right * (1 + _DAMPING * (i == j)))
                matrix[i, j] = matrix[i, j] + term if (i, j) in matrix else term
    space = Space(len(laws), unrolled=len(laws) <= _LARGEST_UNROLLED_LAWS)
    lu = SparseLu([[j for j in range(len(laws)) if (i, j) in matrix] for i in range(len(laws))], space)
    lu.factor(constant(1e-20), matrix)

    modest, example = truth(True), next(iter(after.values()))
    # The solve is in float32, so float64 states get a second round, against their own residual.
    for _ in range(1 if example.type.kind == "f32" else 2):
        residuals, multipliers = space.new(), space.new()
        for k, law in enumerate(laws):
            terms = [(before[name] - after[name]) * (weight / units[k]) for name, weight in law.items()]
            residuals[k] = convert(sum(terms[1:], terms[0]), "f32")
        lu.solve(residuals, multipliers)
        for name, weights in memberships.items():
            change = sum((multipliers[k] * weight for k, weight in weights.items()), constant(0))
            after[name] += convert(change * mobility[name], example.type.kind) * features[name].scale
        for k in range(len(laws)):
            modest &= abs(multipliers[k]) < 1e3
    for name in (name for name in memberships if features[name].transform == "root"):
        modest &= after[name] >= -float(limits(example).eps) * features[name].scale
        after[name] = maximum(after[name], 0)
    return after, modest
