"""Memories that keep coded images: as many as fit, sorted by class, in one picture with one header."""

import io
from abc import abstractmethod
from typing import ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import pad

from svdcl.batch import Batch, Layout, class_turns
from svdcl.errors import InputError
from svdcl.memories.base import BudgetOptions, OptionsT, Stored, TaskMemory, size
from svdcl.memories.sources import Bank

MAX_IMAGES = 20_000
MAX_SIDE = 16_000  # WebP allows 16,383
HEADER_BYTES = 400  # no format's header for one small image is longer


class Pictures(TaskMemory[OptionsT]):
    """Stores one picture and a count for each class."""

    Options = BudgetOptions

    @classmethod
    def resolve(cls, options: OptionsT, layout: Layout) -> OptionsT:
        assert isinstance(options, BudgetOptions)
        if not layout.is_image or layout.shape[0] not in (1, 3) or layout.dtype != torch.uint8:
            raise InputError("this memory needs 8-bit grey or RGB images; use raw, svd or compact")
        return options.checked(layout, 2 * layout.classes + cls.largest_single(options, layout))

    @classmethod
    def largest_single(cls, options: OptionsT, layout: Layout) -> int:
        """Bytes that are enough for any one image."""
        return HEADER_BYTES + layout.pixels + layout.shape[1]

    @abstractmethod
    def compress(self, x: Tensor) -> bytes: ...

    @abstractmethod
    def decompress(self, content: bytes, count: int) -> Tensor: ...

    def fit_size(self) -> int:
        return MAX_IMAGES

    def encode(self, data: Batch, rng: torch.Generator) -> Stored:
        assert isinstance(self.options, BudgetOptions)
        budget, order = self.options.per_task(self.layout), class_turns(data.y)
        best, fits, overflows, count = self._pack(data.take(order[:1])), 1, len(data) + 1, 2
        while fits < count < overflows:
            stored = self._pack(data.take(order[:count]))
            if size(stored) <= budget:
                best, fits = stored, count
            else:
                overflows = count
            # Size is nearly proportional to the count, so this lands within a few images at once.
            count = min(max(count * budget // size(stored), fits + 1 + fits // 200), overflows - 1 - fits // 200)
        return best

    def decode(self, stored: Stored) -> Bank:
        labels = torch.repeat_interleave(stored["counts"].long())
        return Bank.of(self.decompress(stored["picture"].numpy().tobytes(), len(labels)), labels)

    def facts(self) -> dict[str, int]:
        return super().facts() | {"images": max((len(source.labels) for source in self.sources), default=0)}

    def _pack(self, data: Batch) -> Stored:
        picture = self.compress(data.x[data.y.argsort(stable=True)])
        counts = torch.bincount(data.y).to(torch.int16)
        return {"picture": torch.frombuffer(bytearray(picture), dtype=torch.uint8), "counts": counts}


class Mosaic(Pictures[OptionsT]):
    """Tiles the images, and hands the picture to one of Pillow's codecs."""

    format: ClassVar[str]
    align: ClassVar[int] = 1  # tiles start on the codec's block grid

    @abstractmethod
    def settings(self) -> dict[str, object]: ...

    def compress(self, x: Tensor) -> bytes:
        (height, width), (rows, columns) = self._tile(), self._grid(len(x))
        x = pad(x.float(), (0, width - x.shape[3], 0, height - x.shape[2]), mode="replicate").byte()
        x = torch.cat([x, x.new_zeros(rows * columns - len(x), *x.shape[1:])])
        picture = x.view(columns, rows, -1, height, width).permute(1, 3, 0, 4, 2).flatten(2, 3).flatten(0, 1)
        Image.fromarray(picture.squeeze(2).numpy()).save(file := io.BytesIO(), self.format, **self.settings())
        return file.getvalue()

    def decompress(self, content: bytes, count: int) -> Tensor:
        (height, width), (rows, columns) = self._tile(), self._grid(count)
        image = Image.open(io.BytesIO(content), formats=[self.format])
        picture = torch.from_numpy(np.array(image.convert("L" if self.layout.shape[0] == 1 else "RGB")))
        tiles = picture.view(rows, height, columns, width, -1).permute(2, 0, 4, 1, 3).flatten(0, 1)
        return tiles[:count, :, : self.layout.shape[1], : self.layout.shape[2]].contiguous()

    def _tile(self) -> tuple[int, int]:
        _, height, width = self.layout.shape
        return height + -height % self.align, width + -width % self.align

    def _grid(self, count: int) -> tuple[int, int]:
        columns = -(-count // (MAX_SIDE // self._tile()[0]))
        return -(-count // columns), columns
