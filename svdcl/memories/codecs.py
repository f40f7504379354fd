"""The equal-byte rivals that keep real images: PNG, JPEG, WebP and downscaling."""

import lzma

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import interpolate

from svdcl.batch import Layout, as_bytes
from svdcl.memories.base import BudgetOptions
from svdcl.memories.pictures import Mosaic, Pictures


class Png(Mosaic[BudgetOptions]):
    """Lossless images."""

    format = "PNG"

    def settings(self) -> dict[str, object]:
        return {"optimize": True}


class JpegOptions(BudgetOptions):
    quality: int = Field(10, ge=1, le=95)


class Jpeg(Mosaic[JpegOptions]):
    """JPEG images, with Huffman tables made for them."""

    Options = JpegOptions
    format = "JPEG"

    def settings(self) -> dict[str, object]:
        return {"quality": self.options.quality, "optimize": True}


class WebpOptions(BudgetOptions):
    quality: int = Field(0, ge=0, le=100)


class Webp(Mosaic[WebpOptions]):
    """Lossy WebP images."""

    Options = WebpOptions
    format = "WEBP"

    def settings(self) -> dict[str, object]:
        return {"quality": self.options.quality, "method": 6}


class DownscaleOptions(BudgetOptions):
    factor: float = Field(3, ge=1)
    bits: int = Field(3, ge=1, le=8)


class Downscale(Pictures[DownscaleOptions]):
    """Smaller images with fewer grey levels, packed by LZMA and enlarged again for replay."""

    Options = DownscaleOptions
    _LZMA = ({"id": lzma.FILTER_LZMA1, "dict_size": 2**20, "lc": 4, "lp": 0, "pb": 0},)

    @classmethod
    def largest_single(cls, options: DownscaleOptions, layout: Layout) -> int:
        height, width = _small(options, layout)
        return 16 + layout.shape[0] * height * width * 9 // 8

    def compress(self, x: Tensor) -> bytes:
        small = interpolate(x / 255, _small(self.options, self.layout), mode="area")
        # Levels sit in the top bits, which are the ones that LZMA takes as its context.
        levels = (small * (2**self.options.bits - 1)).round().byte() << 8 - self.options.bits
        return lzma.compress(levels.numpy().tobytes(), lzma.FORMAT_RAW, filters=self._LZMA)

    def decompress(self, content: bytes, count: int) -> Tensor:
        unpacked = lzma.decompress(content, lzma.FORMAT_RAW, filters=self._LZMA)
        levels = torch.frombuffer(bytearray(unpacked), dtype=torch.uint8) >> 8 - self.options.bits
        small = levels.view(count, -1, *_small(self.options, self.layout)) / (2**self.options.bits - 1)
        return as_bytes(interpolate(small, self.layout.shape[1:], mode="bicubic"))


def _small(options: DownscaleOptions, layout: Layout) -> tuple[int, int]:
    _, height, width = layout.shape
    return max(1, round(height / options.factor)), max(1, round(width / options.factor))
