"""`memory`, `fit` and `sample`, and the Generator behind them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import MEMORIES, blobs
from PIL import Image
from safetensors.torch import save_file
from torch.testing import assert_close

from svdcl import Generator, InputError


@pytest.mark.parametrize(
    ("pixels", "rank", "classes", "expected"),
    [
        (784, 5, 10, (39_500, 19.85, 51, 158_000, 201)),
        (784, 5, 2, (7_900, 99.24, 11, 31_600, 40)),
        (3072, 5, 10, (153_900, 19.96, 51, 615_600, 200)),
        (3072, 5, 2, (30_780, 99.81, 11, 123_120, 40)),
        (3072, 80, 10, (2_522_400, 1.22, 822, 10_089_600, 3_283)),
        (3072, 80, 2, (504_480, 6.09, 165, 2_017_920, 656)),
    ],
)
def test_the_accounting_table(svdcl, pixels, rank, classes, expected):
    row = svdcl("memory", "--pixels", pixels, "--rank", rank, "--classes", classes, "--format", "json").json()
    keys = ("entries", "compression_factor", "matched_buffer", "bytes", "byte_matched_buffer")
    assert tuple(round(row[key], 2) for key in keys) == expected


def test_memory_takes_several_ranks_and_plots(svdcl):
    printed = svdcl("memory", "--dataset", "CIFAR-10", "--rank", "5,80", "--plot", "f.png").out
    assert "19.96" in printed and "822" in printed and Image.open("f.png").width > 300
    svdcl("memory", "--plot", "f.svg")
    assert "mathdefault" not in Path("f.svg").read_text()
    svdcl("memory", "--rank", 0, status=2)


def test_memory_and_compare_leave_torch_unimported():
    script = (
        "import sys, svdcl.cli, svdcl.report.gate, svdcl.report.formats; assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("memory", ["svd", "compact"])
def test_fit_then_sample_by_class_and_task(svdcl, memory):
    svdcl(
        "fit",
        "--memory",
        memory,
        "--split",
        "rotation",
        "--angles",
        "0,90",
        "--out",
        "g.safetensors",
        "--plot",
        "p.png",
    )

    def sample(*flags):
        svdcl("sample", "g.safetensors", "--class", "Trouser", "--count", 300, "--out", "s.npz", *flags)
        return dict(np.load("s.npz"))

    upright, turned = sample("--task", 0), sample("--task", 1)
    assert upright["x"].shape == (300, 1, 28, 28) and (upright["y"] == 1).all()
    assert np.abs(np.rot90(upright["x"].mean(0)[0], -1) - turned["x"].mean(0)[0]).mean() < 0.03
    assert np.array_equal(sample("--task", 0)["x"], upright["x"])
    assert not np.array_equal(sample("--task", 0, "--seed", 1)["x"], upright["x"])
    svdcl("sample", "g.safetensors", "--count", 100, "--out", "grid.png")
    assert Image.open("grid.png").size == (300, 300) and Image.open("p.png").width > 1000
    assert "no task 2" in svdcl("sample", "g.safetensors", "--task", 2, status=2).err


def test_inputs_are_never_overwritten_and_bad_files_are_refused(svdcl):
    x, y = blobs()
    np.savez("own.npz", x=x, y=y)
    svdcl("fit", "--dataset", "own.npz", "--out", "own.npz", status=2)
    assert (
        "no meaning"
        in svdcl("fit", "--dataset", "own.npz", "--budget", "1KB", "--out", "g.safetensors", status=2).err
    )
    svdcl("fit", "--dataset", "own.npz", "--out", "g.safetensors")
    whole = Path("g.safetensors").read_bytes()
    Path("g.npz").write_bytes(whole)
    assert "own input" in svdcl("sample", "g.npz", "--out", "./g.npz", status=2).err
    assert Path("g.npz").read_bytes() == whole and np.array_equal(np.load("own.npz")["x"], x)
    save_file({"a": torch.zeros(1)}, "other")
    for content, message in (
        (whole[:-9], "truncated"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
        (whole.replace(b'"format_version":"1"', b'"format_version":"7"'), "version 7"),
        (Path("other").read_bytes(), "not a generator"),
    ):
        Path("bad").write_bytes(content)
        assert message in svdcl("sample", "bad", status=2).err


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_generator_round_trips_in_the_users_own_shape(memory):
    x, y = blobs()
    generator = Generator(memory).fit(torch.tensor(x) / 255, y).fit(x[:, ::-1], y + 3)
    generator.save("g.safetensors")
    loaded = Generator.load("g.safetensors")
    samples, labels = loaded.sample(60, seed=1)
    assert_close((samples, labels), generator.sample(60, seed=1), atol=0, rtol=0)
    assert samples.shape == (60, 8, 8) and set(labels.tolist()) == set(range(6))
    assert samples[labels == 0].mean((0, 2)).argmax() == 0 and samples[labels == 3].mean((0, 2)).argmax() == 7
    assert loaded.fit(x, y).tasks == 3 and loaded.nbytes > generator.nbytes


def test_standardised_inputs_come_back_on_their_own_scale():
    x, y = blobs(600)
    standardised = (x - 60.0) / 5
    samples, _ = Generator("compact").fit(standardised, y).sample(2000, seed=0)
    assert samples.mean() == pytest.approx(standardised.mean(), abs=0.3) and samples.min() < -5
    with pytest.raises(InputError, match="call fit first"):
        Generator().sample(1)


def test_fit_keeps_to_a_cpu_quota(svdcl, monkeypatch):
    monkeypatch.setattr("svdcl.runner.process.cpu_count", lambda: 1)
    torch.set_num_threads(4)
    svdcl("fit", "--out", "g.safetensors")
    assert torch.get_num_threads() == 1


@pytest.mark.parametrize("kind", ["compact", "vae"])
def test_a_fit_samples_just_what_its_stored_bytes_decode_to(kind, tmp_path):
    x, y = np.random.default_rng(0).integers(256, size=(200, 1, 8, 8), dtype=np.uint8), np.arange(200) % 2
    fitted = Generator(kind, budget=2500).fit(x, y)
    fitted.save(tmp_path / "g.safetensors")
    loaded = Generator.load(tmp_path / "g.safetensors")
    assert np.array_equal(fitted.sample(50, seed=1)[0], loaded.sample(50, seed=1)[0])
