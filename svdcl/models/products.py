"""Matrix products by oneDNN or OpenBLAS, where torch's default would use under half of the processor."""

import platform
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_info
from torch import Tensor, nn
from torch.nn.functional import linear

# Chosen by the processor and never by a timing, so that a seed repeats on one machine.
ONEDNN = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
_BLOCK = 1000
_AVX512_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids")


@cache
def mkl_holds_back() -> bool:
    """torch's library for float32 leaves AVX-512 unused on AMD's processors."""
    if not (ONEDNN and torch.backends.cpu.get_cpu_capability() == "AVX512"):
        return False
    about = Path("/proc/cpuinfo")
    return "AuthenticAMD" in (about.read_text() if about.exists() else platform.processor())


def suits_winograd() -> bool:
    """Only where its gain has been measured: AVX-512 would speed the direct convolution up the more."""
    return bool(torch.backends.cpu.get_cpu_capability() == "AVX2")


def sgemm() -> Callable[..., Any]:
    from scipy.linalg import blas

    return blas.sgemm


@cache
def openblas() -> str | None:
    """Its version, if it is to serve perceptrons here."""
    if not mkl_holds_back():
        return None
    sgemm()
    loaded = [each for each in threadpool_info() if each["user_api"] == "blas"]
    wide = loaded and all(each.get("architecture") in _AVX512_KERNELS for each in loaded)
    return str(loaded[-1]["version"]) if wide else None


def library(perceptron: bool) -> str:
    """What this CPU gives such a network's large layers to, for the record."""
    if perceptron:
        return f"OpenBLAS {openblas()}" if openblas() else "torch"
    return "oneDNN" if mkl_holds_back() else "torch, with Winograd" if suits_winograd() else "torch"


def product(x: Tensor, rows: Tensor, bias: Tensor | None = None) -> Tensor:
    """x (..., F) times the transpose of rows (M, F), without a gradient."""
    if not (ONEDNN and x.is_cpu and x.numel()):
        return linear(x, rows, bias)
    result: Tensor = torch.ops.mkldnn._linear_pointwise(x, rows, bias, "none", [], "")
    return result


def add_gram(total: Tensor, rows: Tensor) -> Tensor:
    """Add rows · rowsᵀ to the lower triangle of total, which is half the work of the whole."""
    for start in range(0, len(rows), _BLOCK):
        stop = start + _BLOCK
        total[start:stop, :stop] += product(rows[:stop], rows[start:stop]).T
    return total


def pack_linears(module: nn.Module, dtype: torch.dtype) -> None:
    """For a frozen module on the CPU: lay each linear layer's weights out once, as oneDNN wants them."""
    if not ONEDNN or (dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return
    for layer in module.modules():
        if type(layer) is nn.Linear and layer.weight.dtype == torch.float32:
            weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype), 1024)
            bias = None if layer.bias is None else layer.bias.detach().to(dtype)
            layer.forward = partial(_packed, weight, bias)  # type: ignore[method-assign]


def _packed(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    return product(x.to(weight.dtype), weight, bias)


class Linear(torch.autograd.Function):
    """A linear layer by oneDNN."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = context.saved_tensors, context.needs_input_grad
        times = linear if torch.is_grad_enabled() else product  # if this will itself be differentiated
        rows = slope.reshape(-1, len(weight))
        return (
            times(slope, weight.T) if wanted[0] else None,
            times(rows.T, x.reshape(len(rows), -1).T) if wanted[1] else None,
            rows.sum(0) if wanted[2] else None,
        )
