"""Quicker float32 layers for any module on the CPU, put in as it runs and without touching it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear
from torch.overrides import TorchFunctionMode

from svdcl.models import products, winograd

_WORTH_ONEDNN = 2**22  # multiplications; under this its overhead outweighs its speed
_PLAIN_3X3 = ((1, 1), (1, 1), (1, 1), 1)  # stride, padding, dilation and groups


class Takeover(TorchFunctionMode):
    """`replacements` are each given a layer's arguments, and return None to leave it to torch."""

    def __init__(self, replacements: dict[object, Callable[..., Tensor | None]]) -> None:
        super().__init__()
        self._replacements = replacements

    def __torch_function__(self, function: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        replace = self._replacements.get(function)
        if replace and not kwargs and _plain(*args[:2]) and (result := replace(*args)) is not None:
            return result
        return function(*args, **(kwargs or {}))


def replacements_for(module: nn.Module) -> dict[object, Callable[..., Tensor | None]]:
    """Watching every operation has a cost, which only a module made largely of such layers repays."""
    parameters = list(module.parameters())
    if not (parameters and parameters[0].is_cpu):
        return {}

    def largely(wanted: Callable[[nn.Module], bool]) -> bool:
        count = sum(each.numel() for layer in filter(wanted, module.modules()) for each in layer.parameters())
        return count >= max(2**16, sum(each.numel() for each in parameters) / 4)

    found: dict[object, Callable[..., Tensor | None]] = {}
    if products.mkl_holds_back() and largely(lambda layer: isinstance(layer, nn.Linear)):
        found[linear] = by_onednn
    if products.suits_winograd() and largely(_is_plain_3x3):
        found[conv2d] = by_winograd
    return found


def by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    large = x.ndim >= weight.ndim == 2 and x.numel() * len(weight) >= _WORTH_ONEDNN
    return products.Linear.apply(x, weight, bias) if large else None


def by_winograd(x: Tensor, weight: Tensor, bias: Tensor | None = None, *form: object) -> Tensor | None:
    plain = form == _PLAIN_3X3 and x.ndim == 4 and weight.shape[1:] == (x.shape[1], 3, 3)
    return winograd.convolve(x, weight, bias) if plain and winograd.repays(x, weight) else None


def _is_plain_3x3(layer: nn.Module) -> bool:
    if not isinstance(layer, nn.Conv2d) or layer.kernel_size != (3, 3):
        return False
    return (layer.stride, layer.padding, layer.dilation, layer.groups) == _PLAIN_3X3


def _plain(x: Tensor, weight: Tensor) -> bool:
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return False
    if torch._C._autograd._top_saved_tensors_default_hooks(True):
        return False  # a checkpointed layer runs again in the backward pass, outside this mode
    floats = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return floats and x.layout == torch.strided
