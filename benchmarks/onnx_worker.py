"""Times a network in ONNX Runtime. That has no build for Python 3.15, so this runs in an environment of its own."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.timing import measure_network


def main(folder: Path, spend: float) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "network.onnx", options, ["CPUExecutionProvider"])
    inputs = np.load(folder / "inputs.npy")
    seconds, outputs = measure_network(lambda given: session.run(None, {"inputs": given})[0], inputs, spend)
    np.save(folder / "outputs.npy", outputs)
    print(seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
