"""A saved model as an `nn.Module`, which frames its inputs as the run did."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from svdcl.batch import Layout, in_rows
from svdcl.data.photos import Framing
from svdcl.data.pixels import planes
from svdcl.errors import InputError

_FAR_OVER_WHITE = 2


class Predictor(nn.Module):
    """Unscaled inputs (N, C, H, W), as uint8 or in [0, 1], to scores in the order of `classes`."""

    def __init__(
        self,
        classes: tuple[str, ...],
        class_of_label: Sequence[int],
        inputs: Framing | Layout,
        scores: Callable[[Tensor], Tensor],
        parts: Iterable[nn.Module],
    ) -> None:
        super().__init__()
        self.classes, self._scores, self.parts = classes, scores, nn.ModuleList(parts)
        self._places, self._inputs = torch.tensor(class_of_label), inputs
        self.eval()

    def forward(self, x: Any) -> Tensor:
        """Also takes a list of inputs or Pillow images; for a pretrained network, of any sizes."""
        several = isinstance(x, list | tuple)
        batches = [_tensor(each)[None] for each in x] if several else [_tensor(x)]
        scores = self._scores(in_rows(torch.cat([self._framed(batch) for batch in batches])))
        ordered = scores.new_full((len(scores), len(self.classes)), -torch.inf)
        return ordered.index_copy(1, self._places.to(scores.device), scores)

    def _framed(self, x: Tensor) -> Tensor:
        inputs, shape = self._inputs, tuple(self._inputs.shape)
        pixels = len(shape) == 3 if isinstance(inputs, Framing) else inputs.dtype == torch.uint8
        if pixels and x.dtype != torch.uint8 and x.numel() and x.max() > _FAR_OVER_WHITE:
            raise InputError(f"these inputs reach {x.max():g}; give uint8, or floats in [0, 1]")
        if x.shape[1:] == shape:
            return x
        if not (isinstance(inputs, Framing) and pixels and x.ndim == 4 and x.shape[1] in (1, shape[0])):
            raise InputError(f"the model takes inputs of shape {('N', *shape)}, not {tuple(x.shape)}")
        images = x if x.dtype == torch.uint8 else (x.detach() * 255).round().clamp(0, 255).byte()
        return torch.from_numpy(np.stack([inputs(image) for image in images.cpu().numpy()])).to(x.device)


def _tensor(x: Any) -> Tensor:
    if isinstance(x, Image):
        x = planes(x if x.mode == "L" else x.convert("RGB"), None)
    tensor = x if isinstance(x, Tensor) else torch.tensor(x)
    return tensor if tensor.dtype == torch.uint8 else tensor.float()
