"""Make seeded modules, and give each the fastest network that can serve it."""

from collections.abc import Callable, Sequence

import torch
from torch import nn

from svdcl.batch import Layout
from svdcl.config import Protocol
from svdcl.models import architectures
from svdcl.models.dense import DenseNetwork, is_perceptron
from svdcl.models.network import Network
from svdcl.seeding import derive

Factory = Callable[..., nn.Module]
MODELS: dict[str, Factory] = {
    "mlp": architectures.mlp,
    "cnn": architectures.cnn,
    "mixer": architectures.mixer,
    "resnet18": architectures.resnet18,
}
MODEL_DEFAULTS: dict[str, dict[str, object]] = {
    "mlp": {"hidden": (200, 200)},
    "cnn": {"batch_size": 32, "lr": 0.03, "edges": 0.5},
    "mixer": {"batch_size": 32, "lr": 0.03},
    "resnet18": {"batch_size": 32, "lr": 0.01},
}


def build_module(factory: Factory, layout: Layout, protocol: Protocol, seed: int) -> nn.Module:
    """Initial weights depend on the seed alone: they are drawn on the CPU, from their own stream."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive(seed, "weights"))
        module = factory(layout.shape, layout.classes, *([protocol.hidden] if protocol.hidden else []))
        if protocol.init == "xavier":
            module.apply(_xavier)
    return module


def _xavier(layer: nn.Module) -> None:
    if isinstance(layer, nn.Linear | nn.Conv2d):
        nn.init.xavier_uniform_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


def is_factored(module: nn.Module, protocol: Protocol) -> bool:
    return protocol.precision == "float32" and is_perceptron(module)


def build_network(
    factory: Factory, layout: Layout, protocol: Protocol, seeds: Sequence[int], device: torch.device
) -> Network:
    """A network per seed, stacked into one if there are several."""
    first, *others = (build_module(factory, layout, protocol, seed).to(device) for seed in seeds)
    if is_factored(first, protocol):
        return DenseNetwork(first, protocol.optimizer, others)
    if factory in MODELS.values():  # others may call `view` on their activations
        first = first.to(memory_format=torch.channels_last)
    return Network(first, protocol.optimizer, protocol.precision)
