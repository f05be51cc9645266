"""The surrogate's network in PyTorch."""

from collections.abc import Callable
from functools import partial

import torch

from benchmarks.networks import Affine, with_forget_gate
from benchmarks.timing import measure_network
from odeleap.stepping.arguments import Floats
from odeleap.training.loop import small_matrices

_Layer = Callable[[torch.Tensor], torch.Tensor]


def measure(affines: list[Affine], inputs: Floats, spend: float) -> dict[str, tuple[float, Floats]]:
    """Its own LSTM is fused, and plain products skip the forget gate and the zero state. Either may win."""
    head = tuple(map(torch.from_numpy, affines[-1]))
    builders = {"LSTM": _lstm, "products": _products}
    forms = {name: partial(_forward, [build(*one) for one in affines[:-1]], head) for name, build in builders.items()}
    return {name: measure_network(forward, inputs, spend) for name, forward in forms.items()}


@small_matrices()
@torch.inference_mode()
def _forward(layers: list[_Layer], head: tuple[torch.Tensor, ...], given: Floats) -> Floats:
    inputs = torch.from_numpy(given)
    units = layers[0](inputs)
    for layer in layers[1:]:
        units = layer(units).add_(units)
    return torch.nn.functional.linear(torch.cat([inputs, units], dim=1), *head).numpy()


def _lstm(matrix: Floats, bias: Floats) -> _Layer:
    lstm = torch.nn.LSTM(matrix.shape[1], len(matrix) // 3).requires_grad_(False).eval()
    lstm.weight_ih_l0.copy_(torch.from_numpy(with_forget_gate(matrix, "ifco")))
    lstm.bias_ih_l0.copy_(torch.from_numpy(with_forget_gate(bias, "ifco")))
    lstm.bias_hh_l0.zero_()
    return lambda x: lstm(x[None])[0][0]


def _products(matrix: Floats, bias: Floats) -> _Layer:
    gates = list(zip(torch.from_numpy(matrix).chunk(3), torch.from_numpy(bias).chunk(3), strict=True))

    def layer(x: torch.Tensor) -> torch.Tensor:
        input_, candidate, output = (torch.nn.functional.linear(x, *gate) for gate in gates)
        return input_.sigmoid_().mul_(candidate.tanh_()).tanh_().mul_(output.sigmoid_())

    return layer
