"""What a user waits for: a column of Table 1 beside Avalanche, and each feature through both interfaces."""

import contextlib
import os
import sys
import time
from multiprocessing import get_context
from pathlib import Path

import torch
from commands import cli, scratch, wall
from peer import measure
from verdicts import at_least, table

EXAMPLES = Path(__file__).parents[1] / "docs/examples"
ROWS = [
    "sgd",
    *(rule + memory for rule in ("agem", "er") for memory in (":buffer=matched", "-svd", ":buffer=1000")),
]
COLUMN = {"dataset": "mnist", "split": "class"}


def in_avalanche(method, seed):
    """It has no generator, so those rows replay from a buffer and fit nothing."""
    torch.set_num_threads(1)
    with contextlib.redirect_stdout(sys.stderr):
        return measure("avalanche", COLUMN | {"method": method.removesuffix("-svd"), "seed": seed})


def column(options):
    with scratch() as folder:
        ours = cli(
            "run", "--config", "lamers-table1", *flags(COLUMN | {"method": ROWS, "out": folder})
        ).seconds
    start = time.perf_counter()
    with get_context("spawn").Pool(len(os.sched_getaffinity(0))) as pool:
        pool.starmap(in_avalanche, [(method, seed) for method in ROWS[::-1] for seed in range(5)], 1)
    theirs = time.perf_counter() - start
    header = ["35 runs on all cores", "svdcl, s", "Avalanche, s", "Ratio"]
    yield table(header, [["MNIST, class split", f"{ours:.0f}", f"{theirs:.0f}", at_least(theirs / ours, 5)]])


def flags(settings):
    for key, values in (settings | {"device": "cpu"}).items():
        for value in values if isinstance(values, list) else [values]:
            yield from (f"--{key.replace('_', '-')}".replace("--plugins", "--plugin"), value)


def interfaces(options):
    """One seed on one core, from starting Python to the table."""
    pixels = [{"dataset": "fashion-mini"}, {"dataset": "fashion-mnist"}]
    features = [
        {"dataset": options.features, "train_size": 500, "test_size": 100},
        {"dataset": options.features},
    ]
    photos = [
        {"dataset": options.photos, "train_size": size, "test_size": size // 4, "tasks": 2}
        for size in (16, 128)
    ]
    cases = {
        "a plug-in's loss": ({"plugins": str(EXAMPLES / "my_lwf.py"), "method": "my-lwf"}, pixels),
        "`mir`": ({"method": "mir"}, pixels),
        "`gss`": ({"method": "gss"}, pixels),
        "`er`, scored every 50 steps": ({"method": "er", "eval_every": 50}, pixels),
        "`er-vae`": ({"method": "er-vae", "budget": 2500}, pixels),
        "`ncm`, `slda` and `fecam`": ({"method": ["ncm", "slda", "fecam"]}, features),
        "fine-tuning ResNet18": (
            {"method": "er", "model": "timm:resnet18.a1_in1k", "image_size": 112},
            photos,
        ),
    }
    rows = []
    for name, (settings, sizes) in cases.items():
        rows.append([name])
        for size in sizes if sizes[0]["dataset"] else ():
            with scratch() as folder:
                run = settings | size | {"split": "class-il", "seeds": 1, "jobs": 1}
                program = f"import svdcl; svdcl.run(**{run}, device='cpu', out={str(folder / 'b')!r})"
                usage = cli("run", *flags(run | {"out": folder / "a"})), wall("-c", program)
            rows[-1] += [f"{each.seconds:.1f}" for each in usage]
    yield table(["Seconds", "Small, CLI", "Small, Python", "Large, CLI", "Large, Python"], rows)


def planning(options):
    rows = []
    for rates in (2, 200):
        grid = {
            "method": "er",
            "lr": [step / 1000 for step in range(1, rates + 1)],
            "replay_size": [*range(1, 101)],
        }
        with scratch() as folder:
            usage = cli("run", "--dry-run", *flags(grid | {"out": folder}))
        rows.append([f"{rates * 500:,}", f"{usage.seconds:.1f}", f"{usage.gigabytes:.2f}"])
    yield table(["Runs listed by `--dry-run`", "Seconds", "Peak GB"], rows)
