"""Products, solves and norms of traced arrays."""

import math
from typing import Any

import numpy as np

from odeleap.model.readers.python.arrays import array_of, as_plain, as_traceable, is_traced, where


def is_sparse(matrix: Any) -> bool:
    return type(matrix).__module__.startswith("scipy.sparse") and hasattr(matrix, "tocoo")


def matmul(left: Any, right: Any) -> Any:
    if not (is_sparse(left) or is_sparse(right)):
        return left @ right
    if not is_traced([left, right]):
        return as_traceable(as_plain(left) @ as_plain(right))
    if is_sparse(right):
        return matmul(right.T, left.T).T
    entries, result = left.tocoo(), array_of(np.zeros((left.shape[0], *np.shape(right)[1:])))
    for row, column, value in zip(entries.row, entries.col, entries.data, strict=True):
        result[row] += value * right[column]
    return result


def solve(a: Any, b: Any) -> Any:
    """Gauss-Jordan elimination. Rows are swapped by `where`, so that each cell has its own pivots."""
    size = len(a)
    if not is_traced(a):
        return np.linalg.inv(np.asarray(a, float)) @ array_of(b)
    rows = list(np.column_stack([array_of(a), array_of(b)]))
    for k in range(size):
        for i in range(k + 1, size):
            is_better = abs(rows[i][k]) > abs(rows[k][k])
            rows[k], rows[i] = where(is_better, rows[i], rows[k]), where(is_better, rows[k], rows[i])
        pivot = rows[k] / rows[k][k]
        rows = [pivot if i == k else row - row[k] * pivot for i, row in enumerate(rows)]
    return array_of(rows)[:, size:].reshape(np.shape(b))


def inverse(a: Any) -> Any:
    return solve(a, np.eye(len(a)))


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = array_of(x)
    if ord in (None, 2, "fro"):
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if ord == math.inf:
        return np.max(abs(x), axis, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)
