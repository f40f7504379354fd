"""A data set in memory, as plain arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class DataSource:
    """Where a data set comes from: a known name, or a path."""

    name: str
    data_dir: Path | None = None
    offline: bool = False
    image_size: tuple[int, int] | None = None  # height, width


@dataclass(frozen=True)
class Part:
    """The training or the test examples.

    x: (N, C, H, W) images or (N, F) features; uint8 stands for [0, 1] in 255ths, float32 for itself.
    y: (N,) indices into the data set's classes.  domain: (N,) indices into its domains.
    """

    x: NDArray[Any]
    y: NDArray[np.int64]
    domain: NDArray[np.int64] | None = None


@dataclass(frozen=True)
class Dataset:
    name: str
    train: Part
    test: Part
    classes: tuple[str, ...]
    fingerprint: str  # of the content, whatever files it came from
    domains: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.train.x.shape[1:])
