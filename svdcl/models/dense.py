"""The fast path for ReLU perceptrons: backpropagation by hand, with gradients left in factors."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn

from svdcl.batch import Batch, join
from svdcl.models.gradient import FactoredGradient, Gradient, GradientSum
from svdcl.models.losses import softmax_error
from svdcl.models.network import Network, Output


def is_perceptron(module: nn.Module) -> bool:
    """Whether `module` is Sequential(Flatten, Linear, ReLU, ..., Linear), all of it trainable."""
    if type(module) is not nn.Sequential:
        return False
    linears = len(module) // 2
    expected = [nn.Flatten, *[nn.Linear, nn.ReLU] * linears][:-1]
    trainable = sum(parameter.requires_grad for parameter in module.parameters())
    return [type(layer) for layer in module] == expected and trainable == 2 * linears


class DenseNetwork(Network):
    """One perceptron, or several of one shape stacked along a leading dimension."""

    def __init__(self, module: nn.Module, optimizer: str = "sgd", others: Sequence[nn.Module] = ()) -> None:
        super().__init__(module, optimizer)
        self._stacked = bool(others)
        if others:
            count = len(self.weights)
            stack = self.weights.new_zeros(1 + len(others), -(-count // 64) * 64)  # each run starts aligned
            self.weights = stack[:, :count].copy_(
                torch.stack([self.weights, *(Network(m).weights for m in others)])
            )
        parts = self.weights.split_with_sizes(self._sizes, -1)
        self._biases = [bias.unsqueeze(-2) for bias in parts[1::2]]
        self._matrices = [
            w.unflatten(-1, (b.shape[-1], -1)) for w, b in zip(parts[::2], self._biases, strict=True)
        ]
        self._transposed = [matrix.mT for matrix in self._matrices]
        self._product = torch.bmm if others else torch.mm
        self._affine = torch.baddbmm if others else torch.addmm
        self._accumulate = Tensor.baddbmm_ if others else Tensor.addmm_
        one = self.weights.new_ones(*self.weights.shape[:-1], 1, 1)
        self._ones = cache(lambda rows: one.repeat_interleave(rows, -1))  # the biases' input

    def forward(self, x: Tensor, track: bool = True) -> Output:
        inputs, logits = self._activations(x)
        return Output(logits, inputs[-1], lambda slope: self._factor(inputs, slope))

    def gradients(self, batch: Batch, *references: Batch) -> list[Gradient]:
        """One pass over all the batches serves each of them, since no layer mixes examples."""
        if not references:
            return [self.gradient(batch)]
        together = join(batch, *references)
        sizes = [len(batch), *map(len, references)]
        inputs, logits = self._activations(together.x)
        return self._factor(inputs, softmax_error(logits, together.y)).means(sizes)

    def infer(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if x.requires_grad:
            return super().infer(x)
        inputs, logits = self._activations(x)
        return logits, inputs[-1]

    def squared_gradients(self, batch: Batch) -> Tensor:
        inputs, logits = self._activations(batch.x)
        factors = self._factor(inputs, softmax_error(logits, batch.y))
        return FactoredGradient([x.square() for x in inputs], [d.square() for d in factors.deltas]).flat()

    def _activations(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each layer's input, and the logits."""
        x = x.flatten(1 + self._stacked)
        inputs: list[Tensor] = []
        for bias, matrix in zip(self._biases, self._transposed, strict=True):
            inputs.append(x.relu_() if inputs else x)
            x = self._affine(bias, x, matrix)
        return inputs, x

    def _factor(self, inputs: list[Tensor], slope: Tensor) -> FactoredGradient:
        deltas = [slope]
        for x, matrix in zip(inputs[:0:-1], self._matrices[:0:-1], strict=True):
            deltas.append(self._product(deltas[-1], matrix).mul_(x.sign()))
        return FactoredGradient(inputs, deltas[::-1])

    def _subtract(self, gradient: Gradient) -> None:
        if isinstance(gradient, FactoredGradient):
            self._subtract_factors(gradient)
        elif isinstance(gradient, GradientSum):
            for term in gradient.terms:
                self._subtract(term)
        else:
            super()._subtract(gradient)

    def _subtract_factors(self, gradient: FactoredGradient) -> None:
        step = gradient * self.rate
        alpha, ones = -step.scale, self._ones(step.deltas[0].shape[-2])
        # The first layer goes last, so that the next pass finds it in the cache.
        for layer in reversed(range(len(self._matrices))):
            delta = step.deltas[layer]
            self._accumulate(self._biases[layer], ones, delta, alpha=alpha)
            self._accumulate(self._matrices[layer], delta.mT, step.inputs[layer], alpha=alpha)
