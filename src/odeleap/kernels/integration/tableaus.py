"""The coefficients of each method, as data that check themselves.

An `extension` continues a step to any share s of it, as  y + s (result - y) + s (1 - s) (d[0] + s d[1] + s^2 d[2]).
It has a row of weights on the stages for each d.
"""

import math
from dataclasses import dataclass

type Row = tuple[float, ...]


@dataclass(frozen=True)
class RungeKutta:
    """An explicit method. `rows` and `nodes` start at the second stage."""

    order: int
    nodes: Row
    rows: tuple[Row, ...]
    weights: Row
    embedded: Row  # the weights of a method one order lower
    stability: float  # the largest stable h * |lambda| on the negative real axis
    extension: tuple[Row, ...] = ()  # on h times each slope, and last the slope at the result

    def __post_init__(self) -> None:
        _require([sum(row) for row in self.rows], self.nodes)
        _require([sum(self.weights), sum(self.embedded)], (1, 1))
        _require([sum(row) for row in self.extension], (0,) * len(self.extension))


@dataclass(frozen=True)
class Rosenbrock:
    """A stiffly accurate method in Hairer and Wanner's variables. Its last stage is its error estimate.

    Stage i solves (I / (gamma h) - J) k[i] = f(t + nodes[i] h, y + rows[i] . k) + couplings[i] . k / h + drifts[i] h f_t.
    """

    order: int
    gamma: float
    nodes: Row
    drifts: Row
    rows: tuple[Row, ...]
    couplings: tuple[Row, ...]
    extension: tuple[Row, ...]

    def __post_init__(self) -> None:
        # On y' = 1 each k is h times its drift.
        _require([self._on_drifts(row) for row in self.rows], self.nodes)
        _require([self.gamma * (1 + self._on_drifts(row)) for row in self.couplings], self.drifts)
        _require([self._on_drifts(row) for row in self.extension], (0,) * len(self.extension))

    def _on_drifts(self, row: Row) -> float:
        return sum(weight * drift for weight, drift in zip(row, self.drifts, strict=False))


def _require(found: list[float], expected: Row) -> None:
    if not all(math.isclose(a, b, abs_tol=1e-12) for a, b in zip(found, expected, strict=True)):
        raise ValueError(f"inconsistent tableau: {found} should be {expected}")


EULER = RungeKutta(order=1, nodes=(), rows=(), weights=(1,), embedded=(1,), stability=2)

# Cash and Karp (1990). No stage is carried from step to step, so events and switches need no special care.
# The extension is Hermite's cubic plus the quartic that meets the conditions of order 4 without the fifth stage.
CASH_KARP = RungeKutta(
    order=5,
    nodes=(1 / 5, 3 / 10, 3 / 5, 1, 7 / 8),
    rows=(
        (1 / 5,),
        (3 / 40, 9 / 40),
        (3 / 10, -9 / 10, 6 / 5),
        (-11 / 54, 5 / 2, -70 / 27, 35 / 27),
        (1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096),
    ),
    weights=(37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771),
    embedded=(2825 / 27648, 0, 18575 / 48384, 13525 / 55296, 277 / 14336, 1 / 4),
    stability=3.7,
    extension=(
        (341 / 378, 0, -250 / 621, -125 / 594, 0, -512 / 1771, 0),
        (-347 / 189, 0, 2000 / 621, -125 / 594, 0, -4736 / 1771, 3 / 2),
        (65 / 63, 0, -500 / 207, 125 / 198, 0, 5760 / 1771, -5 / 2),
    ),
)

# Sandu et al. (1997). The extension is of order 2, for stiff states too.
RODAS3 = Rosenbrock(
    order=3,
    gamma=1 / 2,
    nodes=(0, 0, 1, 1),
    drifts=(1 / 2, 3 / 2, 0, 0),
    rows=((), (0,), (2, 0), (2, 0, 1)),
    couplings=((), (4,), (1, -1), (1, -1, -8 / 3)),
    extension=((3, -1, -1, 0),),
)

# Steinebach (2023), with his extension of order 4.
_SIXTH = (-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256, 0.030198172008377946)
RODAS5P = Rosenbrock(
    order=5,
    gamma=0.21193756319429014,
    nodes=(0, 0.6358126895828704, 0.4095798393397535, 0.9769306725060716, 0.4288403609558664, 1, 1, 1),
    drifts=(0.21193756319429014, -0.42387512638858027, -0.3384627126235924, 1.8046452872882734, 2.325825639765069, 0, 0, 0),
    rows=(
        (),
        (3.0,),
        (2.849394379747939, 0.45842242204463923),
        (-6.954028509809101, 2.489845061869568, -10.358996098473584),
        (2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641),
        _SIXTH,
        (*_SIXTH, 1),
        (*_SIXTH, 1, 1),
    ),
    couplings=(
        (),
        (-14.155112264123755,),
        (-17.97296035885952, -2.859693295451294),
        (147.12150275711716, -1.41221402718213, 71.68940251302358),
        (165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306),
        (24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125, -0.6610691825249471),
        (30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783, -19.097331116725623, -28.087943162872662),
        (37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047, -40.06618937091002, -54.66780262877968, -9.48861652309627),
    ),
    extension=(
        (25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204, 0.524948541321073, 1.1241088310450404, 0.4272876194431874, -0.17202221070155493),
        (-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796, 20.176138334709044, 15.98066361424651, -6.789040303419874, -6.710236069923372),
        (11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643, -52.072871366152654, -59.78993625266729, -0.15582684282751913, 4.883087185713722),
    ),
)  # fmt: skip

METHODS: dict[str, RungeKutta | Rosenbrock] = {
    "euler": EULER,
    "cash-karp": CASH_KARP,
    "rodas3": RODAS3,
    "rodas5p": RODAS5P,
}
