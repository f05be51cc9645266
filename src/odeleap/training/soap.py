"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each weight matrix's gradient covariances."""

import math
from collections.abc import Sequence

import torch

_MOMENTUM, _MEMORY = 0.95, 0.98


class Soap:
    """Updates matrices in place."""

    def __init__(self, matrices: Sequence[torch.Tensor]) -> None:
        self._states = [_MatrixState(matrix) for matrix in matrices]
        self._steps = 0

    @torch.no_grad()
    def step(self, gradients: Sequence[torch.Tensor], rate: float) -> None:
        steps = self._steps
        self._steps += 1
        for state, gradient in zip(self._states, gradients, strict=True):
            if steps < 100 or steps % 2:
                state.observe(gradient)
            if steps:
                state.descend(gradient, rate * math.sqrt(1 - _MEMORY**steps) / (1 - _MOMENTUM**steps))
            if steps % (10 if steps < 300 else 40) == 0:
                state.refresh(exactly=not steps)


class _MatrixState:
    def __init__(self, matrix: torch.Tensor) -> None:
        self._matrix = matrix
        self._mean, self._square = torch.zeros(2, *matrix.shape)  # of the rotated gradient
        self._covariances = [torch.zeros(size, size) for size in matrix.shape]
        self._bases = [torch.eye(size) for size in matrix.shape]

    def observe(self, gradient: torch.Tensor) -> None:
        self._covariances[0].addmm_(gradient, gradient.T, beta=_MEMORY, alpha=1 - _MEMORY)
        self._covariances[1].addmm_(gradient.T, gradient, beta=_MEMORY, alpha=1 - _MEMORY)

    def descend(self, gradient: torch.Tensor, rate: float) -> None:
        left, right = self._bases
        rotated = left.T @ (gradient @ right)
        self._mean.lerp_(rotated, 1 - _MOMENTUM)
        self._square.mul_(_MEMORY).addcmul_(rotated, rotated, value=1 - _MEMORY)
        self._matrix.addmm_(left @ (self._mean / self._square.sqrt().add_(1e-12)), right.T, alpha=-rate)

    def refresh(self, exactly: bool) -> None:
        """Follow the eigenvectors with one step of power iteration."""
        mean = self._bases[0] @ self._mean @ self._bases[1].T
        for axis, covariance in enumerate(self._covariances):
            if exactly:
                self._bases[axis] = torch.linalg.eigh(covariance.double())[1].flip(1).float()
                continue
            image = covariance @ self._bases[axis]
            order = (self._bases[axis] * image).sum(0).argsort(descending=True)
            self._square = self._square.index_select(axis, order)
            self._bases[axis] = torch.linalg.qr(image[:, order].double())[0].float()
        self._mean = self._bases[0].T @ mean @ self._bases[1]
