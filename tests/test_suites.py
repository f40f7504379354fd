"""Every built-in suite, from its name to its table, on miniature data."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
from miniatures import shrink_backbones, shrink_data, shrink_networks
from PIL import Image

from svdcl.data import official
from svdcl.plan.suite import built_in, load_suite

FEATURES = ["--dataset", "features.npz", "--width", 20, "--tasks", 2]
GREY = ["--dataset", "notmnist", "--tasks", 2]  # one data set stands for the others of its kind
CLASS_IL = ["--epochs", 1, "--train-size", 20]
FLAGS = {
    "lamers-table2": ["--dataset", "svhn", "--tasks", 2, "--epochs", 1, "--train-size", 40],
    "lamers-table3": ["--dataset", "mnist", "--tasks", 2, "--train-size", 40],
    "lamers-table4": ["--tasks", 2, "--epochs", 1, "--train-size", 40],
    "buzzega-cifar100": ["--epochs", 1, "--train-size", 20, "--test-size", 10, "--replay-size", 8],
    "buzzega-core50": ["--epochs", 1, "--data-dir", "."],
    "pretrained-cifar100": ["--width", 20, "--train-size", 20],
    "frontier-trained": [*GREY, "--fit-steps", 20],
    "quick": ["--train-size", 40, "--test-size", 20],
    "online-cifar10": ["--train-size", 10],
    **dict.fromkeys(["frontier-features", "features-equal-bytes"], FEATURES),
    **dict.fromkeys(["lamers-table1", "frontier", "frontier-agem"], GREY),
}


def write_core50(monkeypatch):
    """In the layout of its archive, with one frame of each object in a training and a test session."""
    rng = np.random.default_rng(0)
    with zipfile.ZipFile("core50_128x128.zip", "w") as archive:
        for session, item in np.ndindex(3, 50):
            name = f"core50_128x128/s{session + 1}/o{item + 1}/C_{session + 1:02}_{item + 1:02}_000.png"
            with archive.open(name, "w") as file:
                Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(file, "PNG")
    counts = {"train_counts": np.array([100]), "test_counts": np.array([50])}
    monkeypatch.setitem(official.OUTLINES, "core50", replace(official.OUTLINES["core50"], **counts))


@pytest.mark.parametrize("name", built_in())
def test_a_built_in_suite_fills_its_table(name, svdcl, monkeypatch):
    shrink_data(monkeypatch, "mnist", "fashion-mnist", "notmnist", "cifar10", "cifar100", "svhn")
    shrink_networks(monkeypatch)
    monkeypatch.setattr("svdcl.learners.gradient.rules.hal.ANCHOR_STEPS", 1)
    if name == "buzzega-core50":
        write_core50(monkeypatch)
    elif name == "pretrained-cifar100":
        shrink_backbones(monkeypatch)
    elif "features" in name:
        y = np.arange(400) % 4
        np.savez("features.npz", x=np.random.default_rng(0).normal(np.eye(4, 128)[y]).astype("f4"), y=y)
    flags = ["--seeds", 1, "--jobs", 1, "--device", "cpu", "--format", "json", *FLAGS.get(name, CLASS_IL)]
    table = svdcl("run", "--config", name, *flags).json()
    assert all(0 <= cell["mean"] <= 1 for cell in table)
    rows = load_suite(name).rows
    assert len(table) >= len(rows) and all(
        any(cell["label"].startswith(row.style.label or row.method) for cell in table) for row in rows
    )
