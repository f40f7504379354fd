"""Stand-ins that make the documented commands quick: tiny named data sets, and narrow networks."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import save_file
from torch import nn

from svdcl.data import catalog, official
from svdcl.data.assemble import assemble
from svdcl.data.dataset import Examples
from svdcl.models import architectures, hub


def miniature(source, seed):
    """Its real classes and channels, in images of 8 x 8 pixels. Each class has a pattern of its own."""
    outline, rng = official.OUTLINES[source.name], np.random.default_rng(seed)
    patterns = rng.integers(0, 150, (len(outline.classes), outline.shape[0], 8, 8))

    def part(each):
        y = np.arange(each * len(patterns)) % len(patterns)
        return Examples((patterns[y] + rng.integers(0, 100, patterns[y].shape)).astype(np.uint8), y)

    return assemble(source.name, official.official(source, part(12), part(2)), official=True)


def shrink_data(monkeypatch, *names):
    for seed, name in enumerate(names):
        monkeypatch.setitem(catalog.DATASETS, name, partial(miniature, seed=seed))


def shrink_networks(monkeypatch):
    monkeypatch.setattr(architectures.resnet18, "__defaults__", (2,))
    monkeypatch.setattr(
        architectures, "_ResidualBlock", lambda a, b: nn.Identity() if a == b else nn.Conv2d(a, b, 1)
    )
    monkeypatch.setattr(architectures.mixer, "__defaults__", (1, 8))


def shrink_backbones(monkeypatch):
    """Every name gives timm's smallest network, with random weights."""
    timm = pytest.importorskip("timm")
    save_file(timm.create_model("test_resnet").state_dict(), weights := Path("tiny.safetensors").resolve())
    create, known = hub.create, hub.configuration
    monkeypatch.setattr(hub, "configuration", lambda name: known(name) | {"input_size": (3, 32, 32)})
    monkeypatch.setattr(hub, "find_weights", lambda name, offline: weights)
    monkeypatch.setattr(hub, "create", lambda name, *rest: create("test_resnet", *rest))
