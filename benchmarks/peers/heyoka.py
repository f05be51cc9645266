"""heyoka's Taylor method in batch mode, with one cell to a lane."""

from collections.abc import Sequence

import heyoka
import numpy as np

from benchmarks.peers import MOST_STEPS, Peer
from benchmarks.peers.translation import translate_rates
from odeleap import Model
from odeleap.model.formulas import TIME
from odeleap.stepping.arguments import Floats

heyoka.set_logger_level_critical()


class Heyoka(Peer):
    def __init__(self, model: Model, varied: Sequence[str], dtype: type, vectors: int, tolerance: float) -> None:
        super().__init__(model)
        self._varied, self._real = varied, np.float32 if dtype is np.float32 else float
        self._lanes = vectors * heyoka.recommended_simd_size(fp_type=self._real)
        variables = [heyoka.expression(f"y{i}") for i in range(len(model.states))]
        given = dict(zip(model.states, variables, strict=True)) | {TIME.name: heyoka.time}
        given |= {name: heyoka.par[k] for k, name in enumerate(varied)}
        rates = map(heyoka.expression, translate_rates(model.equations, given, heyoka))
        self._integrator = heyoka.taylor_adaptive_batch(
            list(zip(variables, rates, strict=True)),
            np.zeros((len(variables), self._lanes), dtype),
            tol=self._real(tolerance),
            fp_type=self._real,
            fast_math=True,
            force_avx512=True,  # where there is any
        )

    def advance(self, states: Floats, parameters: dict[str, Floats], t: float, dt: float) -> Floats:
        integrator, result = self._integrator, np.empty_like(states)
        used = len(integrator.pars)  # it drops trailing parameters that no rate reads
        values = np.array([parameters[name] for name in self._varied[:used]]).reshape(used, len(states))
        start, span = self._real(t), self._real(dt)
        for first in range(0, len(states), self._lanes):
            rows = np.minimum(np.arange(first, first + self._lanes), len(states) - 1)
            integrator.state[:], integrator.pars[:] = states[rows].T, values[:, rows]
            integrator.set_time(start)
            self.timed(integrator.propagate_for, span, MOST_STEPS)
            arrived = [outcome == heyoka.taylor_outcome.time_limit for outcome, *_ in integrator.propagate_res]
            result[rows] = np.where(arrived, integrator.state, np.nan).T
        return result
