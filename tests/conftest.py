import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from svdcl import cli
from svdcl.data.dataset import DataSource
from svdcl.data.load import load_dataset
from svdcl.data.stream import Stream
from svdcl.engine.learner import Learner
from svdcl.engine.trainer import Trainer
from svdcl.experiment.plan import Request, make_plan

FULL_DATA = Path(os.environ.get("SVDCL_DATA_DIR", "nowhere")).resolve()
SMALL = {"tasks": 3, "train_size": 120, "test_size": 100, "hidden": "24,16"}
SMALL_FLAGS = ["--tasks", 2, "--train-size", 150, "--test-size", 100, "--jobs", 1, "--device", "cpu"]


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test works offline in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SVDCL_OFFLINE", "1")
    monkeypatch.setenv("SVDCL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("SVDCL_DATA_DIR", raising=False)
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def svdcl(capsys):
    """Run the command line in this process, and check its exit status."""

    def call(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return call


@pytest.fixture(scope="session")
def mini():
    return load_dataset(DataSource("fashion-mini"))


def make_trainer(
    *methods, seeds=(0,), device="cpu", dataset="fashion-mini", model="mlp", split="rotation", **settings
):
    """A trainer of every method and seed, stacked if there are several."""
    settings = {key: value for key, value in (SMALL | settings).items() if key != "hidden" or model == "mlp"}
    axes = {"dataset": [dataset], "split": [split], "model": [model], "method": list(methods)}
    plan = make_plan(Request(axes=axes, settings=settings))
    learners = [
        Learner(seed, setup.new_memory(torch.device(device))) for setup in plan.setups for seed in seeds
    ]
    first = plan.setups[0]
    return Trainer(
        first.recipe(), learners, Stream(plan.resolver.dataset(first.source), first.stream, device)
    )


def finish(trainer):
    while not trainer.finished:
        trainer.train_task()
    assert not any(learner.outcome.error for learner in trainer.learners)
    return trainer


def blobs(count=120, shape=(8, 8), classes=3, seed=0):
    """Images whose class is a bright row."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    x = rng.integers(0, 100, (count, *shape)).astype(np.uint8)
    x[np.arange(count), y] += 150
    return x, y
