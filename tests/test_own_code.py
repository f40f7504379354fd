"""Users' models, rules and memories, with the examples of docs/."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import SMALL_FLAGS, blobs

DOCS = Path(__file__).parents[1] / "docs"
PLUGINS = ["--plugin", "my_rule.py", "--plugin", "my_memory.py"]


@pytest.fixture(autouse=True)
def examples(isolated):
    shutil.copytree(DOCS / "examples", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", [path.name for path in (DOCS / "examples").glob("*.*")])
def test_the_docs_show_each_example_as_it_is(name):
    text = Path(name).read_text()
    assert len(text.splitlines()) < 30
    assert any(text in page.read_text() for page in DOCS.rglob("*.md"))


def test_the_examples_learn_and_workers_give_the_same_result(svdcl):
    flags = [*PLUGINS, "--method", "blend-means:weight=0.3", "--model", "my_model.py:build", "--model", "mlp"]
    flags += ["--tasks", 2, "--lr", 0.05, "--seeds", 1, "--device", "cpu", "--format", "json"]
    here, workers = (svdcl("run", *flags, "--jobs", jobs, "--out", jobs).json() for jobs in (1, 2))
    assert here == workers
    assert all(cell["mean"] > 0.55 and cell["bytes_per_task"] == 10 * (784 + 1) * 2 for cell in here)


def test_editing_own_code_or_its_helper_makes_new_runs(svdcl):
    Path("widths.py").write_text("WIDTH = 5\n")
    Path("my_model.py").write_text("import widths\n" + Path("my_model.py").read_text())
    flags = ["run", *SMALL_FLAGS, *PLUGINS, "--method", "blend", "--model", "my_model:build", "--seeds", 1]
    svdcl(*flags)
    for edited, runs in (("my_memory.py", 0), ("my_rule.py", 1), ("my_model.py", 1), ("widths.py", 1)):
        Path(edited).write_text(Path(edited).read_text() + "EDITED = True\n")
        assert f"{runs} runs to do" in svdcl(*flags).err


def test_an_installed_packages_entry_points_are_found(svdcl, monkeypatch):
    (info := Path("theirs-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    points = {
        "rules": "blend = my_rule:Blend",
        "memories": "means = my_memory:ClassMeans",
        "models": "tiny = my_model:build",
    }
    (info / "entry_points.txt").write_text(
        "".join(f"[svdcl.{kind}]\n{point}\n" for kind, point in points.items())
    )
    monkeypatch.syspath_prepend(Path.cwd())
    flags = ["--method", "blend-means", "--model", "tiny", "--seeds", 2, "--jobs", 2, "--format", "json"]
    assert svdcl("run", *SMALL_FLAGS, *flags).json()[0]["seeds"] == [0, 1]


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "message"),
    [
        ("my_model.py", "16 * 4 * 4, classes", "16 * 4 * 4, 3", 2, r"expected \(2, 10\)"),
        ("my_model.py", "def build", "def other", 2, "no attribute 'build'"),
        ("my_model.py", "classes):", "classes)", 2, "SyntaxError"),
        ("my_rule.py", '"blend"', '"er"', 2, "name is taken"),
        ("my_rule.py", "def step", "def other", 2, "does not define step"),
        ("my_rule.py", "svdcl.ReplayOptions", "svdcl.Options", 2, "must extend svdcl.ReplayOptions"),
        ("my_rule.py", "net.descend(gradient)", "1 / 0", 1, r"ZeroDivisionError.*my_rule.py, line 19"),
        ("my_memory.py", '"means"\n', '"means"\n    Options = svdcl.BudgetOptions\n', 1, "over its budget"),
        ("my_memory.py", "svdcl.as_float(data.x)", "data.x.float()", 1, "give uint8, or floats from 0 to 1"),
        ("my_memory.py", "means.half()", "means.half().flatten(1)", 1, r"shape \(\d+,\), not \(1, "),
    ],
)
def test_a_mistake_in_own_code_is_named(svdcl, file, old, new, status, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    flags = [*PLUGINS, "--method", "blend-means", "--model", "my_model.py:build", "--seeds", 1]
    assert re.search(message, svdcl("run", *SMALL_FLAGS, *flags, status=status).err)


@pytest.mark.parametrize(
    "example", re.findall(r"```python\n(.*?)```", (DOCS / "reference" / "python.md").read_text(), re.S)
)
def test_the_python_examples_run(example):
    names = {}
    exec(example, names)
    assert len(names["table"]) == 2 if "table" in names else names["replay"].tasks == 2


VIEWING = """import torch, svdcl
from torch import nn
class Features(nn.Conv2d):
    def __init__(self, shape):
        super().__init__(shape[0], 2, 7, 7)
    def forward(self, x):
        return super().forward(x).view(len(x), -1)
def model(shape, classes):
    return nn.Sequential(Features(shape), nn.Linear(32, classes))
def backbone(shape):
    return Features(shape)
class Viewing(svdcl.Learner):
    name = "viewing"
    def learn(self, data, task):
        self.predict(data.x)
    def predict(self, x):
        return Features(x.shape[1:])(svdcl.as_float(x))[:, : self.layout.classes]
"""


@pytest.mark.parametrize("dataset", ["fashion-mini", "colour.npz"])
def test_a_users_network_may_view_what_a_convolution_gives(svdcl, dataset):
    Path("viewing.py").write_text(VIEWING)
    x, y = blobs(60, (28, 28, 3), 2)
    np.savez("colour.npz", x=x, y=y)
    flags = [
        "run",
        *SMALL_FLAGS,
        "--dataset",
        dataset,
        "--seeds",
        1,
        "--plugin",
        "viewing.py",
        "--format",
        "json",
    ]
    trained = [
        "--model",
        "viewing.py:model",
        "--augment",
        "crop-flip",
        "--method",
        "er-jpeg",
        "--method",
        "viewing",
    ]
    table = svdcl(*flags, *trained).json() + svdcl(*flags, "--backbone", "viewing.py:backbone").json()
    assert [cell["seeds"] for cell in table] == [[0]] * 3
