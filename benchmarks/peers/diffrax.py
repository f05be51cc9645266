"""diffrax's methods, compiled by JAX and mapped over the cells."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.peers import MOST_STEPS, Peer
from benchmarks.peers.translation import translate_rates
from odeleap import Model
from odeleap.model.formulas import TIME
from odeleap.stepping.arguments import Floats

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)  # on one core, handing over to a thread only costs
_ATOL_SHARE = 0.1  # of each state's usual size


class Diffrax(Peer):
    def __init__(
        self, model: Model, varied: Sequence[str], dtype: type, method: str, scale: Floats, rtol: float
    ) -> None:
        super().__init__(model)
        self._varied, self._dtype, self._solve = varied, dtype, _batch_solver(model, tuple(varied), method)
        self._tolerances = rtol, rtol * _ATOL_SHARE * scale
        self._cells = 0

    def advance(self, states: Floats, parameters: dict[str, Floats], t: float, dt: float) -> Floats:
        is_first, self._cells = len(states) > self._cells, max(self._cells, len(states))
        rows = np.arange(self._cells) % len(states)  # another shape would compile again
        values = np.array([parameters[name] for name in self._varied]).reshape(-1, len(states)).T
        with jax.enable_x64(self._dtype is np.float64):
            given = [jnp.asarray(one, self._dtype) for one in (states[rows], values[rows], t, dt, *self._tolerances)]
            if is_first:
                self._solve(*given[:3], jnp.zeros_like(given[3]), *given[4:]).block_until_ready()  # only to compile
            return np.asarray(self.timed(lambda: self._solve(*given).block_until_ready()))[: len(states)]


@cache
def _batch_solver(model: Model, varied: tuple[str, ...], method: str) -> Callable[..., Any]:
    """The tolerances are arguments, so that one compilation serves them all."""

    def rates(t: Any, y: Any, parameters: Any) -> Any:
        given = dict(zip((*model.states, *varied, TIME.name), (*y, *parameters, t), strict=True))
        return jnp.stack([jnp.asarray(one, y.dtype) for one in translate_rates(model.equations, given, jnp)])

    def solve(y: Any, parameters: Any, t: Any, dt: Any, rtol: Any, atol: Any) -> Any:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(rates),
            getattr(diffrax, method)(),
            t0=t,
            t1=t + dt,
            dt0=dt / 4,
            y0=y,
            args=parameters,
            stepsize_controller=diffrax.PIDController(rtol, atol),
            adjoint=diffrax.ForwardMode(),  # a plain loop, with no checkpoints for gradients
            max_steps=MOST_STEPS,
            throw=False,
        )
        return jnp.where(solution.result == diffrax.RESULTS.successful, solution.ys[0], jnp.nan)

    return jax.jit(jax.vmap(solve, in_axes=(0, 0, None, None, None, None)))
