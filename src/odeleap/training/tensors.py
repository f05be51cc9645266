"""Tensors that kernels can read, whatever the caller has made PyTorch's default dtype and device."""

import torch

from odeleap.stepping.arguments import Floats

BIAS = -1  # the last column of a layer's matrix


def zeros(*shape: int) -> torch.Tensor:
    return torch.zeros(shape, dtype=torch.float32, device="cpu")


def identity(size: int) -> torch.Tensor:
    return zeros(size, size).fill_diagonal_(1)


def tensor_of(array: Floats) -> torch.Tensor:
    """A copy, in memory that PyTorch has aligned."""
    return torch.tensor(array, dtype=torch.float32, device="cpu")
