"""3 x 3 convolutions in a quarter of the multiplications: F(4 x 4, 3 x 3) of Lavin and Gray (2016).

Each 6 x 6 tile of the input, and each kernel, is evaluated at 36 points. There a convolution is one matrix
product per point, and the results interpolate to a 4 x 4 tile of the output.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

# Along one axis, at the points 0, 1, -1, 2, -2 and infinity.
_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]).T
_POINTS, _TILE = 36, 4
_FEWEST_CHANNELS = 32  # with fewer, the transforms cost more than the products save
_LARGEST_IMAGE = 2**14  # pixels; the transforms take 800 bytes for each
_PIECE_VALUES = 2**20  # of the input, so that its transform is memory that the allocator reuses
_KERNEL_PIECE = 2**17  # kernels, for the same reason


def repays(x: Tensor, weight: Tensor) -> bool:
    """The kernels are transformed at every call, which takes enough pixels to be worth it."""
    images, _, height, width = x.shape
    channels = min(weight.shape[:2])
    fits = min(height, width) >= _TILE and height * width <= _LARGEST_IMAGE
    return fits and channels >= _FEWEST_CHANNELS and images * height * width >= 1.5 * channels


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`conv2d` with stride 1 and padding 1, in the memory layout that it would give."""
    images, channels, height, width = x.shape
    at_points = torch.from_numpy(np.kron(_KERNEL, _KERNEL)).to(x.dtype)
    kernels = [
        torch.bmm(at_points.expand(len(part), -1, -1), part).transpose(0, 1)
        for part in _pieces(weight.flatten(2).mT, _KERNEL_PIECE // channels)
    ]
    outputs = []
    for part in _pieces(x.permute(0, 2, 3, 1), _PIECE_VALUES // (channels * height * width)):
        into, out_of = _transforms(len(part), height, width)
        tiles = _Sparse.apply(part.reshape(-1, channels), *into).view(_POINTS, -1, channels)
        products = (_Products.apply(tiles, each).flatten(0, 1) for each in kernels)
        outputs.append(_joined([_Sparse.apply(each, *out_of) for each in products], 1))
    y = _joined(outputs, 0) if bias is None else _joined(outputs, 0) + bias
    y = y.view(images, height, width, -1).permute(0, 3, 1, 2)
    return y if x.stride(1) == 1 or weight.stride(1) == 1 else y.contiguous()


def _pieces(whole: Tensor, most: int) -> tuple[Tensor, ...]:
    return (whole,) if len(whole) <= most else whole.chunk(-(-len(whole) // max(1, most)))


def _joined(pieces: list[Tensor], axis: int) -> Tensor:
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces, axis)


class _Products(torch.autograd.Function):
    """tiles · kernelsᵀ at each point. Autograd's own gradient would need transposing in memory."""

    @staticmethod
    def forward(context: Any, tiles: Tensor, kernels: Tensor) -> Tensor:
        context.save_for_backward(tiles, kernels)
        return tiles @ kernels.mT

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (tiles, kernels), wanted = context.saved_tensors, context.needs_input_grad
        return slope @ kernels if wanted[0] else None, slope.mT @ tiles if wanted[1] else None


class _Rows(NamedTuple):
    """A sparse matrix, row by row."""

    columns: Tensor
    starts: Tensor
    values: Tensor


class _Sparse(torch.autograd.Function):
    """A sparse matrix times x: with `embedding_bag`, padding, tiling and transform are one pass."""

    @staticmethod
    def forward(context: Any, x: Tensor, matrix: _Rows, transpose: _Rows) -> Tensor:
        context.matrices = transpose, matrix
        columns, starts, values = matrix
        return embedding_bag(columns, x.detach().contiguous(), starts, mode="sum", per_sample_weights=values)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        return _Sparse.apply(slope, *context.matrices), None, None


@lru_cache(32)
def _transforms(images: int, height: int, width: int) -> tuple[tuple[_Rows, _Rows], tuple[_Rows, _Rows]]:
    """From pixels to (point, tile), and back; each with its transpose."""
    from scipy import sparse

    def along(side: int, transform: np.ndarray, padding: int) -> Any:
        tiles, size = -(-side // _TILE), transform.shape[1]
        return [
            sparse.csr_array(transform) @ sparse.eye(size, side, _TILE * t - padding) for t in range(tiles)
        ]

    def rows(matrix: Any) -> _Rows:
        parts = matrix.indices.astype("i4"), matrix.indptr[:-1].astype("i4"), matrix.data.astype("f4")
        with torch.inference_mode(False):
            return _Rows(*map(torch.from_numpy, parts))

    pairs = []
    for transform, padding in ((_INPUT, 1), (_OUTPUT, 0)):
        down, across = along(height, transform, padding), along(width, transform, padding)
        one = sparse.kron(sparse.vstack(down), sparse.vstack(across), "csr")
        order = np.arange(images * one.shape[0]).reshape(images, len(down), 6, len(across), 6)
        whole = sparse.kron(sparse.eye(images), one, "csr")[order.transpose(2, 4, 0, 1, 3).ravel()]
        whole.eliminate_zeros()
        pairs.append((rows(whole), rows(whole.T.tocsr())))
    return pairs[0], pairs[1][::-1]
