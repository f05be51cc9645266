"""The ways to advance the circuit by one lookahead that Table 1 times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

import odeleap
from odeleap.compiler.cache import Kernel
from odeleap.compiler.native import compile_program, host
from odeleap.kernels.batch import DETAILS, Layout
from odeleap.kernels.status import PENDING
from odeleap.paper.circuit import Circuit
from odeleap.paper.published import EULER_STEP
from odeleap.paper.recipe import PaperNetwork, without_onednn
from odeleap.stepping.arguments import Floats, ParameterBuffer

BATCH_CELLS = 4096
ADAPTIVE_RTOL = 1e-3


@dataclass(frozen=True)
class Rival:
    name: str
    cells: int  # in one call
    advance: Callable[[float], object]  # takes the minutes to advance by


def rivals(circuit: Circuit) -> list[Rival]:
    """A network's time does not depend on its weights, so an untrained one stands for every lookahead."""
    states, parameters = circuit.draw(BATCH_CELLS)
    narrow, one = states.astype(np.float32), {name: float(value[0]) for name, value in parameters.items()}
    network, tensor = PaperNetwork(circuit.seed).requires_grad_(False).eval(), torch.from_numpy(narrow)
    kernel, first_tensor, first_row = network.as_kernel(), tensor[:1], narrow[:1]
    # An rtol this loose lets the solver compute in float32, as the network does.
    narrow_euler = odeleap.Solver(circuit.model, 1e-3, method="euler", fixed_step=EULER_STEP)
    adaptive = odeleap.Solver(circuit.model, ADAPTIVE_RTOL)
    return [
        Rival("Euler, plain Python", 1, partial(python_euler, states[0].tolist(), one, circuit.as_printed)),
        Rival("Euler, Solver.step", 1, partial(circuit.euler.step, states[:1], parameters=one)),
        Rival("LSTM, PyTorch", 1, without_onednn()(lambda _: network(first_tensor))),
        Rival("LSTM, our kernel", 1, lambda _: kernel(first_row)),
        Rival("Euler, compiled scalar", BATCH_CELLS, scalar_euler(circuit, states, parameters)),
        Rival("Euler, SIMD float64", BATCH_CELLS, partial(circuit.euler.step, states, parameters=parameters)),
        Rival("Euler, SIMD float32", BATCH_CELLS, partial(narrow_euler.step, narrow, parameters=parameters)),
        Rival("LSTM, PyTorch", BATCH_CELLS, lambda _: network(tensor)),
        Rival("LSTM, our kernel", BATCH_CELLS, lambda _: kernel(narrow)),
        Rival("Adaptive solver, float32", BATCH_CELLS, partial(adaptive.step, narrow, parameters=parameters)),
    ]


def python_euler(state: Sequence[float], p: Mapping[str, float], as_printed: bool, minutes: float) -> list[float]:
    """The equations as one would type them into a notebook, on Python's floats."""
    a, b, c_rna, c_p, z_rna, z_p = state
    v_m, v_b, kappa_a, kappa_b = p["V_m"], p["V_B"], p["kappa_A"], p["kappa_B"]
    tau_prc, tau_lrc, tau_lrz = p["tau_prc"], p["tau_lrc"], p["tau_lrz"]
    gamma_a, gamma_b, gamma_c_rna = p["gamma_A"], p["gamma_B"], p["gamma_C_RNA"]
    gamma_c_p, gamma_z_rna, gamma_z_p = p["gamma_C_p"], p["gamma_Z_RNA"], p["gamma_Z_p"]
    h = EULER_STEP
    for _ in range(round(minutes / h)):
        decaying = c_p if as_printed else c_rna
        a, b, c_rna, c_p, z_rna, z_p = (
            a + h * (v_m / (kappa_a + 1) - gamma_a * a),
            b + h * (v_b / (kappa_b + 1) - gamma_b * b),
            c_rna + h * (tau_prc * kappa_a * a / (1 + kappa_a * a + kappa_b * b) - gamma_c_rna * decaying),
            c_p + h * (tau_lrc * kappa_a * c_rna - gamma_c_p * c_p),
            z_rna + h * (v_m * c_p / (kappa_a + c_p) - gamma_z_rna * z_rna),
            z_p + h * (tau_lrz * z_rna - gamma_z_p * z_p),
        )
    return [a, b, c_rna, c_p, z_rna, z_p]


def scalar_euler(circuit: Circuit, states: Floats, parameters: Mapping[str, Floats]) -> Callable[[float], Floats]:
    """The solver's own Euler kernel with one lane, so that it takes one cell after another, as a loop in C would."""
    layout = Layout(circuit.model.parameter_order(parameters), "f64")
    [link] = circuit.euler.links(layout)
    code = compile_program(link.recipe.trace(circuit.model.equations), 1, host())
    kernel, notes = Kernel(code), np.zeros(DETAILS + link.details)
    buffer = ParameterBuffer()

    def advance(minutes: float) -> Floats:
        result, status = states.copy(), np.full(len(states), PENDING, np.int8)
        block = buffer.fill([parameters[name] for name in layout.varied], 0, len(states))
        arrays = {"states": result.ctypes.data, "status": status.ctypes.data, "notes": notes.ctypes.data}
        kernel.by_name(cells=len(states), t=0.0, dt=minutes, **arrays, **block)
        return result

    return advance
