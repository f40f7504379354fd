"""Whole commands as a user waits for them: start-up, cores, memory, loading, fitting and comparing."""

import contextlib
import os
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import torch
from PIL import Image
from verdicts import at_least, at_most, table

import svdcl
from svdcl import records
from svdcl.data.dataset import DataSource
from svdcl.data.load import load_dataset


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of all its processes' resident memory together


def cli(*arguments):
    return wall("-m", "svdcl", *arguments)


def wall(*arguments):
    """Of Python with these arguments."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
            time.sleep(min(0.25, (time.perf_counter() - start) / 200))
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read())
    return Usage(time.perf_counter() - start, peak / 1e9)


def best(action, repeat=3):
    return min(timeit.repeat(action, number=1, repeat=repeat))


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def cores(options):
    suite = ["--config", "lamers-table1", "--dataset", "mnist", "--split", "class", "--seeds", 2]
    rows = []
    for name, flags, target in (
        ("Five seeds of the main job", ["--dataset", "mnist"], 1.6),
        ("A suite of 18 runs", suite, 1.8),
    ):
        with scratch() as folder:
            one, two = (
                cli("run", *flags, "--device", "cpu", "--jobs", n, "--out", folder / str(n)) for n in (1, 2)
            )
        speed = at_least(one.seconds / two.seconds, target)
        rows.append([name, f"{one.seconds:.0f}", f"{two.seconds:.0f}", speed, at_most(two.gigabytes, 2.5)])
    yield table(["Command", "One core, s", "Two cores, s", "Ratio", "Peak GB"], rows)


def generators(options):
    from sklearn.decomposition import TruncatedSVD
    from threadpoolctl import threadpool_limits

    def with_sklearn(x, y, rank):
        for label in np.unique(y):
            z = TruncatedSVD(rank).fit_transform(
                x[y == label].reshape((y == label).sum(), -1) / np.float32(255)
            )
            z.mean(0), np.cov(z.T)

    torch.set_num_threads(1)
    sets = {name: load_dataset(DataSource(name)).train for name in ("mnist", options.colour) if name}
    fits, compact = [], []
    for (name, part), limit in zip(sets.items(), (1, 5), strict=False):
        for samples, rank in ((1000, 5), (1000, 80), (10_000, 5), (10_000, 80)):
            x, y = part.x[:samples], part.y[:samples]
            ours = best(lambda x=x, y=y, rank=rank: svdcl.Generator(rank=rank, samples=len(y)).fit(x, y))
            with threadpool_limits(1):
                theirs = best(lambda x=x, y=y, rank=rank: with_sklearn(x, y, rank), 2)
            fits.append(
                [Path(name).name, samples, rank, f"{ours:.3f}", f"{theirs:.3f}", at_least(theirs / ours, 1)]
            )
        for budget in ("2500", "8KB", "40KB"):
            seconds = best(
                lambda part=part, b=budget: svdcl.Generator("compact", budget=b).fit(part.x, part.y), 2
            )
            fitted = svdcl.Generator("compact", budget=budget).fit(part.x, part.y)
            rate = 10_000 / best(lambda fitted=fitted: fitted.sample(10_000))
            compact.append([Path(name).name, budget, at_most(seconds, limit), f"{rate:,.0f}"])
    yield table(["Data", "Images", "Rank", "`svd` fit, s", "scikit-learn, s", "Ratio"], fits)
    yield table(["Data", "Budget", "`compact` fit, s", "Samples a second"], compact)


def everyday(options):
    rows = []

    def note(name, seconds, target=None):
        rows.append([name, at_most(seconds, target)])

    with scratch() as folder:
        os.environ["SVDCL_CACHE_DIR"] = str(folder / "cache")
        for arguments in (["--help"], ["memory"]):
            note(f"`svdcl {arguments[0]}`", min(cli(*arguments).seconds for _ in range(5)), 0.4)
        note("`svdcl run`, the README's first run", cli("run", "--out", folder / "first").seconds, 30)
        note("The same again, with nothing to do", cli("run", "--out", folder / "first").seconds)
        note("`svdcl compare`, 5 records", cli("compare", folder / "first").seconds)
        record = records.read(folder / "first").records[0]
        for number in range(10_000):
            copy = record.model_copy(
                update={"seed": number % 5, "config": record.config | {"lr": number // 5 + 1}}
            )
            (folder / "many" / str(number // 5)).mkdir(parents=True, exist_ok=True)
            (folder / "many" / str(number // 5) / f"{number}.json").write_text(copy.model_dump_json())
        note("`svdcl compare`, 10,000 records in 2,000 cells", cli("compare", folder / "many").seconds, 5)
        note("`svdcl.compare`, the same", best(lambda: svdcl.compare(folder / "many"), 1), 5)
        file = folder / "g.safetensors"
        note("`svdcl fit`, MNIST", cli("fit", "--dataset", "mnist", "--out", file).seconds)
        for count, name in ((100, "s.png"), (100_000, "s.npz")):
            note(
                f"`svdcl sample`, {count:,} to `{name}`",
                cli("sample", file, "--count", count, "--out", folder / name).seconds,
            )
        note("Loading MNIST", best(lambda: load_dataset(DataSource("mnist"))))
        part = load_dataset(DataSource("mnist")).train
        for number, (image, label) in enumerate(zip(part.x, part.y, strict=True)):
            (folder / "png" / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image[0]).save(folder / "png" / str(label) / f"{number}.png")
        for when, target in (("the first time", 15), ("after", 2)):
            note(
                f"Loading 60,000 PNG files, {when}",
                best(lambda: load_dataset(DataSource(str(folder / "png"))), 1),
                target,
            )
        del os.environ["SVDCL_CACHE_DIR"]
    yield table(["What", "Seconds"], rows)


def growth(options):
    """MNIST, and ten shifted copies of it."""
    part, usage = load_dataset(DataSource("mnist")).train, []
    with scratch() as folder:
        for copies in (1, 10):
            x = np.concatenate([np.roll(part.x, shift, -1) for shift in range(copies)])
            np.savez(folder / "data.npz", x=x, y=np.tile(part.y, copies))
            flags = ["--tasks", 2, "--seeds", 1, "--device", "cpu", "--out", folder]
            usage.append(cli("run", "--dataset", folder / "data.npz", *flags))
    rows = [
        [name, f"{a:.1f}", f"{b:.1f}", at_most(b / a, 10)]
        for name, a, b in zip(("Seconds", "Peak GB"), *usage, strict=True)
    ]
    yield table(["One seed, two tasks", "60,000 images", "600,000 images", "Ratio"], rows)
