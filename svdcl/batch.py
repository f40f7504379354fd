"""The batch that streams, memories, networks and rules hand to one another."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from svdcl.budget import label_bytes


@dataclass(slots=True)
class Batch:
    """x: (N, *shape); uint8 stands for [0, 1] in 255ths.  y: (N,) int64.

    A reservoir's batches may also carry the `logits` (N, classes) that it stored. Stacked runs
    put one more dimension in front.
    """

    x: Tensor
    y: Tensor
    logits: Tensor | None = None

    def __len__(self) -> int:
        return self.y.shape[-1]

    def take(self, rows: Tensor) -> "Batch":
        logits = None if self.logits is None else self.logits.index_select(0, rows)
        return Batch(self.x.index_select(0, rows), self.y.index_select(0, rows), logits)

    def sample(self, count: int, rng: torch.Generator) -> "Batch":
        """Up to `count` different examples."""
        return self.take(
            torch.randperm(len(self), generator=rng, device=rng.device)[:count].to(self.y.device)
        )

    def to(self, device: torch.device | str) -> "Batch":
        logits = None if self.logits is None else self.logits.to(device)
        return Batch(self.x.to(device), self.y.to(device), logits)


def join(*batches: Batch) -> Batch:
    """The inputs and labels of all `batches`, in order."""
    if len(batches) == 1:
        return batches[0]
    rows = batches[0].y.ndim - 1
    return Batch(torch.cat([b.x for b in batches], rows), torch.cat([b.y for b in batches], rows))


def class_turns(labels: Tensor) -> Tensor:
    """An order in which the classes take turns, so that every prefix of it is balanced."""
    by_class = labels.argsort(stable=True)
    counts = torch.bincount(labels)
    starts = (counts.cumsum(0) - counts).repeat_interleave(counts)
    place_in_class = (torch.arange(len(labels), device=labels.device) - starts)[by_class.argsort()]
    return place_in_class.argsort(stable=True)


def in_rows(x: Tensor) -> Tensor:
    """With the strides of a new tensor, on which a user's `view` after a convolution depends.

    `contiguous` would pass grey images whose strides say channels last, and a convolution goes by those.
    """
    return x if x.ndim < 4 else x.reshape(-1).view(x.shape)


def as_float(x: Tensor) -> Tensor:
    return x.float().div_(255) if x.dtype == torch.uint8 else x


def as_bytes(x: Tensor) -> Tensor:
    return x if x.dtype == torch.uint8 else x.clamp(0, 1).mul_(255).round_().to(torch.uint8)


@dataclass(frozen=True)
class Layout:
    """What is known of the data before any of it is seen."""

    shape: tuple[int, ...]  # (C, H, W) or (F,)
    dtype: torch.dtype  # uint8 or float32
    classes: int  # in the network's head
    task_classes: int  # the most in one task
    tasks: int
    logits: bool = False  # whether each stored example keeps its logits

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @property
    def is_features(self) -> bool:
        return not self.is_image and self.dtype != torch.uint8

    @property
    def label_dtype(self) -> torch.dtype:
        return {1: torch.uint8, 2: torch.int16, 4: torch.int32}[label_bytes(self.classes)]

    @property
    def example_bytes(self) -> int:
        return self.pixels * self.dtype.itemsize + label_bytes(self.classes) + 4 * self.classes * self.logits
