"""One step of a Runge-Kutta or a Rosenbrock method."""

from collections.abc import Callable
from dataclasses import dataclass

from odeleap.ir.tracing import Array
from odeleap.ir.values import Value, minimum
from odeleap.kernels.dynamics import Dynamics
from odeleap.kernels.sparse_lu import SparseLu
from odeleap.kernels.tableaus import Rosenbrock, RungeKutta
from odeleap.kernels.vectors import ZERO, Vector, view, weighted_sum

Rhs = Callable[[Value, Vector], Vector]


@dataclass(frozen=True)
class Attempt:
    result: Vector
    error: Vector
    slope: Vector  # at the start of the step
    rhs: Rhs
    respond: Callable[[Vector], Vector]  # about how far a change of the rates would move the result


def attempt_step(
    dynamics: Dynamics,
    tableau: RungeKutta | Rosenbrock,
    t: Value,
    y: Array,
    h: Value,
    latest: Value | None = None,
    on_stage: Callable[[Array], None] = lambda point: None,
) -> Attempt:
    """Try a step of size h. No stage looks at a time past `latest`, where the rates may jump."""
    space = dynamics.space

    def rates(time: Value, point: Array, result: Array) -> None:
        on_stage(point)
        time = time if latest is None else minimum(time, latest)
        for i, rate in enumerate(dynamics.at(dynamics.rates, time, point, is_stage=True)):
            result[i] = rate

    rhs, start = space.function(rates), view(y)
    slope = space.of(dynamics.at(dynamics.rates, t, y))
    if isinstance(tableau, RungeKutta):
        return Attempt(*runge_kutta_step(rhs, tableau, t, start, slope, h), slope, rhs, lambda change: change * h)

    lu = SparseLu(dynamics.jacobian, space)
    entries = {(i, j): entry for i, row in enumerate(dynamics.jacobian) for j, entry in row.items()}
    lu.factor((1 / h) * (1 / tableau.gamma), dict(zip(entries, dynamics.at(list(entries.values()), t, y), strict=True)))
    solve = space.function(lambda _, source, result: lu.solve(source, result))
    reads_time = not all(one.is_constant(0) for one in dynamics.time_derivative)
    drift = space.of(dynamics.at(dynamics.time_derivative, t, y)) if reads_time else ZERO

    def respond(change: Vector) -> Vector:
        return solve(h, change)

    return Attempt(*rosenbrock_step(rhs, respond, tableau, t, start, slope, drift, h), slope, rhs, respond)


def runge_kutta_step(
    rhs: Rhs, tableau: RungeKutta, t: Value, y: Vector, slope: Vector, h: Value
) -> tuple[Vector, Vector]:
    """Advance one step; return the new state and its error estimate."""
    slopes = [slope]
    for node, row in zip(tableau.nodes, tableau.rows, strict=True):
        slopes.append(rhs(t + node * h, y + weighted_sum(row, slopes) * h))
    error = [high - low for high, low in zip(tableau.weights, tableau.embedded, strict=True)]
    return y + weighted_sum(tableau.weights, slopes) * h, weighted_sum(error, slopes) * h


def rosenbrock_step(
    rhs: Rhs,
    solve: Callable[[Vector], Vector],
    tableau: Rosenbrock,
    t: Value,
    y: Vector,
    slope: Vector,
    drift: Vector,
    h: Value,
) -> tuple[Vector, Vector]:
    """Advance one step; return the new state and its error estimate. `drift` is the rates' derivative in time."""
    stages: list[Vector] = []
    for node, share, row, coupling in zip(tableau.nodes, tableau.drifts, tableau.rows, tableau.couplings, strict=True):
        point = weighted_sum(row, stages, start=y)
        rates = rhs(t + node * h, point) if any(row) else slope
        stages.append(solve(rates + weighted_sum(coupling, stages) * (1 / h) + drift * (share * h)))
    return point + stages[-1], stages[-1]
