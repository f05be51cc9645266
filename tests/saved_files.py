"""Reading a saved network without odeleap."""

import json

import safetensors
import safetensors.numpy


def written(path):
    """The kind and version, the data, and each array's type, shape and bytes."""
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    arrays = safetensors.numpy.load_file(path)
    contents = {name: (array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()}
    return (metadata["odeleap"], metadata["version"]), json.loads(metadata["data"]), contents
