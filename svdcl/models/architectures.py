"""The built-in models. Each factory takes the input shape, (C, H, W) or (F,), and the number of classes."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

Shape = tuple[int, ...]
FactoryT = TypeVar("FactoryT", bound=Callable[..., nn.Module])


class Architecture(NamedTuple):
    factory: Callable[..., nn.Module]
    defaults: dict[str, Any]  # the settings that it brings
    needs_images: bool
    revision: int  # raised when its results change


MODELS: dict[str, Architecture] = {}
TIMM_DEFAULTS = {"batch_size": 32, "lr": 0.01, "normalize": "model", "augment": "resized-crop"}


def model(needs_images: bool = True, revision: int = 1, **defaults: object) -> Callable[[FactoryT], FactoryT]:
    def register(factory: FactoryT) -> FactoryT:
        MODELS[factory.__name__.replace("_", "-")] = Architecture(factory, defaults, needs_images, revision)
        return factory

    return register


@model(needs_images=False, hidden=(200, 200))
def mlp(shape: Shape, classes: int, hidden: Sequence[int] = (200, 200)) -> nn.Module:
    """A ReLU perceptron, with two hidden layers of 200 unless --hidden says otherwise."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise([math.prod(shape), *hidden, classes]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


@model(needs_images=False)
def linear(shape: Shape, classes: int) -> nn.Module:
    """One linear layer: the head on a backbone."""
    return mlp(shape, classes, ())


def _normed_conv(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class _MeanOver(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(self.axes)


@model(batch_size=32, lr=0.03, edges=0.5)
def cnn(shape: Shape, classes: int) -> nn.Module:
    """Four BatchNorm convolutions and a linear head: small enough for a CPU."""
    layers: list[nn.Module] = []
    for inputs, outputs, stride in [(shape[0], 16, 1), (16, 32, 2), (32, 64, 2), (64, 64, 2)]:
        layers += [*_normed_conv(inputs, outputs, stride), nn.ReLU(inplace=True)]
    features = 64 * math.ceil(shape[1] / 8) * math.ceil(shape[2] / 8)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, classes))


class _ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.branch = nn.Sequential(
            *_normed_conv(inputs, outputs, stride), nn.ReLU(inplace=True), *_normed_conv(outputs, outputs)
        )
        self.shortcut = nn.Sequential(*(_normed_conv(inputs, outputs, stride, 1) if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.branch(x) + self.shortcut(x))


@model(batch_size=32, lr=0.01)
def resnet18(shape: Shape, classes: int, width: int = 64) -> nn.Module:
    """ResNet18 with a 3 x 3 stem and no max-pool."""
    blocks = [_ResidualBlock(width * a, width * b) for a, b in pairwise([1, 1, 1, 2, 2, 4, 4, 8, 8])]
    stem = [*_normed_conv(shape[0], width), nn.ReLU(inplace=True)]
    return nn.Sequential(*stem, *blocks, _MeanOver(2, 3), nn.Linear(8 * width, classes))


@model(lr=0.1)
def resnet18_slim(shape: Shape, classes: int) -> nn.Module:
    """The same with 20 channels in its first stage, as in online continual learning."""
    return resnet18(shape, classes, width=20)


class CosineHead(nn.Linear):
    """Ten times the cosine between the features and each class's weights."""

    def forward(self, input: Tensor) -> Tensor:
        return 10 * normalize(input) @ normalize(self.weight).T


class _Patches(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        """(N, C, H, W) to (N, patches, C · side²), padded to whole patches."""
        x = pad(x, (0, -x.shape[3] % self.side, 0, -x.shape[2] % self.side))
        patches = x.unfold(2, self.side, self.side).unfold(3, self.side, self.side)
        return patches.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)


class _MixerBlock(nn.Module):
    def __init__(self, patches: int, width: int) -> None:
        super().__init__()
        self.before_tokens, self.before_channels = nn.LayerNorm(width), nn.LayerNorm(width)
        self.tokens = nn.Sequential(nn.Linear(patches, width // 2), nn.GELU(), nn.Linear(width // 2, patches))
        self.channels = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.tokens(self.before_tokens(x).mT.contiguous()).mT
        mixed: Tensor = x + self.channels(self.before_channels(x))
        return mixed


@model(batch_size=32, lr=0.03)
def mixer(shape: Shape, classes: int, depth: int = 8, width: int = 256) -> nn.Module:
    """MLP-Mixer with 4 x 4 patches, depth 8 and width 256."""
    side = 4
    patches = math.ceil(shape[1] / side) * math.ceil(shape[2] / side)
    embedding = [_Patches(side), nn.Linear(shape[0] * side**2, width)]
    blocks = [_MixerBlock(patches, width) for _ in range(depth)]
    return nn.Sequential(*embedding, *blocks, nn.LayerNorm(width), _MeanOver(1), nn.Linear(width, classes))
