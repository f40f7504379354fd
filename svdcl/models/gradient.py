"""Gradients that can be dotted, combined and applied without saying how they are held."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor


class Gradient(ABC):
    __slots__ = ()

    @abstractmethod
    def flat(self) -> Tensor:
        """The dense vector, laid out like `Network.weights`."""

    @abstractmethod
    def __mul__(self, factor: float | Tensor) -> "Gradient": ...

    def dot(self, other: "Gradient") -> Tensor:
        return torch.dot(self.flat(), other.flat())

    def __add__(self, other: "Gradient") -> "Gradient":
        return FlatGradient(self.flat() + other.flat())

    def __sub__(self, other: "Gradient") -> "Gradient":
        return self + other * -1.0

    def __rmul__(self, factor: float | Tensor) -> "Gradient":
        return self * factor


class FlatGradient(Gradient):
    __slots__ = ("vector",)

    def __init__(self, vector: Tensor) -> None:
        self.vector = vector

    def flat(self) -> Tensor:
        return self.vector

    def __mul__(self, factor: float | Tensor) -> Gradient:
        return FlatGradient(self.vector * factor)


class FactoredGradient(Gradient):
    """A dense layer's gradient is δᵀx, so each layer's x (N, in) and δ (N, out) are all that is kept."""

    __slots__ = ("deltas", "inputs")

    def __init__(self, inputs: Sequence[Tensor], deltas: Sequence[Tensor]) -> None:
        self.inputs, self.deltas = inputs, deltas

    def split(self, sizes: list[int]) -> list[Gradient]:
        """The gradients that consecutive groups of examples contribute."""
        inputs = zip(*[x.split_with_sizes(sizes, -2) for x in self.inputs], strict=True)
        deltas = zip(*[delta.split_with_sizes(sizes, -2) for delta in self.deltas], strict=True)
        return list(map(FactoredGradient, inputs, deltas))

    def flat(self) -> Tensor:
        sizes = [
            n
            for x, d in zip(self.inputs, self.deltas, strict=True)
            for n in (d.shape[1] * x.shape[1], d.shape[1])
        ]
        vector = self.inputs[0].new_empty(sum(sizes))
        parts = vector.split_with_sizes(sizes)
        for x, delta, weight, bias in zip(self.inputs, self.deltas, parts[::2], parts[1::2], strict=True):
            torch.mm(delta.T, x, out=weight.view(len(bias), -1))
            torch.sum(delta, 0, out=bias)
        return vector

    def dot(self, other: Gradient) -> Tensor:
        """Σ (δδ'ᵀ) ⊙ (xx'ᵀ + 1) over the layers; the 1 stands for the bias."""
        if not isinstance(other, FactoredGradient):
            return super().dot(other)
        total = None
        for x, delta, x_other, delta_other in zip(
            self.inputs, self.deltas, other.inputs, other.deltas, strict=True
        ):
            errors, overlaps = delta @ delta_other.mT, x @ x_other.mT
            total = (errors if total is None else total.add_(errors)).addcmul_(errors, overlaps)
        assert total is not None
        return total.sum((-2, -1), keepdim=total.ndim > 2)

    def __mul__(self, factor: float | Tensor) -> "FactoredGradient":
        return FactoredGradient(self.inputs, [delta * factor for delta in self.deltas])

    def __add__(self, other: Gradient) -> Gradient:
        if not isinstance(other, FactoredGradient):
            return super().__add__(other)
        inputs = [torch.cat(pair, -2) for pair in zip(self.inputs, other.inputs, strict=True)]
        deltas = [torch.cat(pair, -2) for pair in zip(self.deltas, other.deltas, strict=True)]
        return FactoredGradient(inputs, deltas)
