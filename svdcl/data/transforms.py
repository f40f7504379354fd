"""Batched changes to inputs, on whichever device holds them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, embedding_bag, grid_sample, pad

from svdcl.batch import in_rows

CROP_PADDING = 4
LEAST_AREA, WIDEST = 0.5, 4 / 3  # of a resized crop


def rotate(x: Tensor, degrees: float) -> Tensor:
    """Turn images (N, C, H, W) clockwise about their centre: bilinear, with zero fill."""
    height, width = x.shape[-2:]
    sources, weights = (taps.to(x.device) for taps in _rotation_taps(height, width, degrees))
    planes = x.reshape(-1, height * width)
    turned = torch.empty_like(planes)
    chunk = max(1, (2**24 if x.is_cuda else 2**17) // (height * width))
    for source, target in zip(planes.split(chunk), turned.split(chunk), strict=True):
        # With a row per pixel, each tap is a vector operation over all the images.
        pixels = embedding_bag(sources, source.T.contiguous().float(), per_sample_weights=weights, mode="sum")
        target.copy_((pixels.round_() if x.dtype == torch.uint8 else pixels).to(x.dtype).T)
    return turned.view(x.shape)


def _rotation_taps(height: int, width: int, degrees: float) -> tuple[Tensor, Tensor]:
    """For each output pixel, its four source pixels (P, 4) and their weights (P, 4)."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    down = torch.arange(height, dtype=torch.float64)[:, None] - (height - 1) / 2
    across = torch.arange(width, dtype=torch.float64) - (width - 1) / 2
    row = (cos * down - sin * across + (height - 1) / 2).view(-1, 1)
    column = (sin * down + cos * across + (width - 1) / 2).view(-1, 1)
    rows, columns = row.floor() + torch.tensor([0, 0, 1, 1]), column.floor() + torch.tensor([0, 1, 0, 1])
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    weights = (1 - (rows - row).abs()) * (1 - (columns - column).abs()) * inside
    return ((rows * width + columns) * inside).long(), weights.float()


def permute(x: Tensor, order: Tensor) -> Tensor:
    """Reorder an image's pixels, alike in each channel, or a vector's features."""
    return x.flatten(2 if x.ndim == 4 else 1)[..., order.to(x.device)].view(x.shape)


def crop_flip(x: Tensor, rng: torch.Generator) -> Tensor:
    """Pad images (N, C, H, W) with zeros, crop each back at random, and mirror half of them."""
    height, width = x.shape[-2:]
    shifts = 2 * CROP_PADDING + 1
    chance = torch.randint(2 * shifts**2, (len(x),), generator=rng, device=x.device)
    windows = pad(x, [CROP_PADDING] * 4).unfold(2, height, 1).unfold(3, width, 1)
    crops = windows[torch.arange(len(x), device=x.device), :, chance % shifts, chance // shifts % shifts]
    return torch.where((chance >= shifts**2).view(-1, 1, 1, 1), crops.flip(-1), crops)


def resized_crop(x: Tensor, rng: torch.Generator) -> Tensor:
    """Enlarge a random part of each image (N, C, H, W) to the whole, and mirror half of them."""
    area, aspect, across, down, mirror = torch.rand(5, len(x), generator=rng, device=x.device)
    side, stretch = (LEAST_AREA + (1 - LEAST_AREA) * area).sqrt(), WIDEST ** (aspect - 0.5)
    width, height, zero = (side * stretch).clamp(max=1), (side / stretch).clamp(max=1), torch.zeros_like(side)
    rows = [
        width * (1 - 2 * (mirror < 0.5)),
        zero,
        (1 - width) * (2 * across - 1),
        zero,
        height,
        (1 - height) * (2 * down - 1),
    ]
    crops = torch.empty_like(x)
    for part, maps, target in zip(
        *(t.split(64) for t in (x, torch.stack(rows, 1).view(-1, 2, 3), crops)), strict=True
    ):
        grid = affine_grid(maps, list(part.shape), align_corners=False)
        pixels = grid_sample(part.float(), grid, padding_mode="border", align_corners=False)
        target.copy_(pixels.round_() if x.dtype == torch.uint8 else pixels)
    return crops


AUGMENTATIONS = {"crop-flip": crop_flip, "resized-crop": resized_crop}


@dataclass(frozen=True)
class Scaler:
    """Turns stored inputs into the network's: (x in [0, 1] − mean) / deviation."""

    gain: Tensor
    byte_gain: Tensor
    offset: Tensor

    @classmethod
    def of(cls, mean: Tensor, deviation: Tensor) -> "Scaler":
        gain = torch.where(deviation > 1e-7 * mean.abs(), 1 / deviation, 1)  # a constant input stays finite
        return cls(gain.float(), (gain / 255).float(), (-mean * gain).float())

    def __call__(self, x: Tensor) -> Tensor:
        scaled = x.float().mul_(self.byte_gain) if x.dtype == torch.uint8 else x * self.gain
        return in_rows(scaled.add_(self.offset))
