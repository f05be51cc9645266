"""The surrogate's network in ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.networks import Affine, with_forget_gate
from benchmarks.peers import Unavailable
from benchmarks.timing import run_process
from odeleap.stepping.arguments import Floats

_ROOT = Path(__file__).parents[2]
_ENVIRONMENT = _ROOT / "build" / "onnx-venv"  # made by `make bench`
_OPSET = helper.make_opsetid("", 17)


def measure(affines: list[Affine], inputs: Floats, spend: float) -> dict[str, tuple[float, Floats]]:
    """Its own LSTM is fused, and plain products skip the forget gate and the zero state. Either may win."""
    if not (_ENVIRONMENT / "installed").exists():
        raise Unavailable("needs Python 3.14: make bench ONNX_PYTHON=/path/to/python3.14")
    layers = {"LSTM": _lstm, "products": _products}
    return {form: _in_worker(_model(affines, layer), inputs, spend) for form, layer in layers.items()}


def _in_worker(model: onnx.ModelProto, inputs: Floats, spend: float) -> tuple[float, Floats]:
    with TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "network.onnx"))
        np.save(Path(folder, "inputs.npy"), inputs)
        command = [_ENVIRONMENT / "bin" / "python", "-m", "benchmarks.onnx_worker", folder, spend]
        seconds = run_process(command, PYTHONPATH=str(_ROOT))
        return float(seconds), np.load(Path(folder, "outputs.npy"))


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *operands: str | np.ndarray, result: int = 0, **attributes: Any) -> str:
        """Return the name of the node's output at the place `result`."""
        names = [one if isinstance(one, str) else self._constant(one) for one in operands]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [""] * result + [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def _lstm(graph: _Graph, x: str, matrix: Floats, bias: Floats) -> str:
    hidden, first_axis = len(matrix) // 3, np.array([0], np.int64)
    matrix, bias = with_forget_gate(matrix, "iofc"), with_forget_gate(bias, "iofc")
    weights = matrix[None], np.zeros((1, 4 * hidden, hidden), np.float32), np.append(bias, np.zeros_like(bias))[None]
    last = graph.add("LSTM", graph.add("Unsqueeze", x, first_axis), *weights, result=1, hidden_size=hidden)
    return graph.add("Squeeze", last, first_axis)


def _products(graph: _Graph, x: str, matrix: Floats, bias: Floats) -> str:
    gates = zip(("Sigmoid", "Tanh", "Sigmoid"), np.split(matrix, 3), np.split(bias, 3), strict=True)
    input_, candidate, output = (graph.add(squash, graph.add("Gemm", x, *gate, transB=1)) for squash, *gate in gates)
    return graph.add("Mul", output, graph.add("Tanh", graph.add("Mul", input_, candidate)))


def _model(affines: list[Affine], layer: Callable[[_Graph, str, Floats, Floats], str]) -> onnx.ModelProto:
    graph = _Graph()
    units = layer(graph, "inputs", *affines[0])
    for affine in affines[1:-1]:
        units = graph.add("Add", units, layer(graph, units, *affine))
    result = graph.add("Gemm", graph.add("Concat", "inputs", units, axis=1), *affines[-1], transB=1)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["cells", width])]
        for name, width in (("inputs", affines[0][0].shape[1]), (result, len(affines[-1][0])))
    )
    whole = helper.make_graph(graph.nodes, "network", inputs, outputs, graph.constants)
    return helper.make_model_gen_version(whole, opset_imports=[_OPSET])
