from torch import nn


def build(shape, classes):
    """`shape` is (channels, height, width), or (features,) for flat data."""
    return nn.Sequential(
        nn.Conv2d(shape[0], 16, 5, stride=2),
        nn.GELU(),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, classes),
    )
