"""A frozen network, made ready to turn many images into features."""

import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from svdcl.batch import in_rows
from svdcl.data.dataset import Array
from svdcl.errors import InputError
from svdcl.models.pretrained import Pretrained
from svdcl.models.products import pack_linears
from svdcl.plugins.workspace import Workspace


class Backbone:
    """Several threads may call one at once."""

    def __init__(self, pretrained: Pretrained, workspace: Workspace, device: torch.device) -> None:
        self._name, self._device = pretrained.name, device
        self._dtype: torch.dtype = getattr(torch, pretrained.precision)
        self._module = pretrained.wrapped(workspace).to(device)
        # A user's own may call `view` on its activations, or use its layers in ways that these change.
        self._layout = torch.channels_last if pretrained.code is None else torch.contiguous_format
        if pretrained.code is None:
            _fold_norms(self._module, torch.zeros(1, *pretrained.framing.shape, device=device))
            self._module.to(memory_format=self._layout)
            if device.type == "cpu":
                pack_linears(self._module, self._dtype)
        self.batch_size = 8 if device.type == "cpu" else 128  # on a CPU, activations should stay in the cache

    def __call__(self, images: Array) -> Array:
        """Features (N, F) of unscaled inputs (N, ...)."""
        x = in_rows(torch.from_numpy(images).to(self._device))
        with (
            torch.inference_mode(),
            torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32),
        ):
            x = x.contiguous(memory_format=self._layout) if x.ndim == 4 else x
            features: Array = self._module(x).flatten(1).float().cpu().numpy()
        if not np.isfinite(features).all():
            raise InputError(f"{self._name} gives features that are not finite")
        return features


def _fold_norms(module: nn.Module, x: torch.Tensor) -> None:
    """Fold each BatchNorm into the convolution that feeds it, unless that changes the output."""
    made: dict[int, tuple[torch.Tensor, str]] = {}
    pairs: list[tuple[str, str]] = []
    names = {layer: name for name, layer in module.named_modules()}

    def watch(layer: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        if type(layer) is nn.Conv2d:
            made[id(output)] = output, names[layer]
        elif id(inputs[0]) in made:
            pairs.append((made[id(inputs[0])][1], names[layer]))

    x = torch.linspace(0, 1, x.numel(), device=x.device).view_as(x)
    hooks = [
        layer.register_forward_hook(watch) for layer in names if type(layer) in (nn.Conv2d, nn.BatchNorm2d)
    ]
    expected = module(x) if any(type(layer) is nn.BatchNorm2d for layer in names) else x
    for hook in hooks:
        hook.remove()
    before = {name: module.get_submodule(name) for pair in pairs for name in pair}
    for convolution, norm in pairs:
        module.set_submodule(convolution, fuse_conv_bn_eval(before[convolution], before[norm]))  # type: ignore[type-var, arg-type]
        module.set_submodule(norm, nn.Identity())
    if pairs and (module(x) - expected).norm() > 1e-3 * expected.norm():
        for name, layer in before.items():
            module.set_submodule(name, layer)
