"""Training speed per core, beside a plain PyTorch loop and Avalanche."""

import json
import os
import subprocess
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from operator import or_
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import torch
from verdicts import at_least, at_most, table

from svdcl.models.products import mkl_holds_back


class Case(NamedTuple):
    name: str
    settings: dict
    plain_target: float = 1
    avalanche_target: float | None = None
    peers: tuple[str, ...] = ("plain", "avalanche")


FULL = {"dataset": "mnist"}
HEADLINE = [
    Case("agem", FULL | {"method": "agem"}, 2.5, 5),
    Case("er", FULL | {"method": "er"}, 1.8, 4),
    # A generator is held to its rule's peers, which need only draw from a buffer.
    *(Case(method, FULL | {"method": method}, peers=()) for method in ("agem-svd", "er-svd", "er-compact")),
]
SHORT = {"dataset": "mnist", "method": "er", "tasks": 3, "train_size": 20_000, "test_size": 2000}
CLASS_IL = {"dataset": "mnist", "split": "class-il", "train_size": 6000}
RULES = ("sgd", "joint", "er", "agem", "gem", "icarl", "oewc", "si", "derpp", "er-ace", "gdumb")
METHODS = [Case(rule, CLASS_IL | {"method": rule}, 1, 2) for rule in RULES]
METHODS += [
    Case(rule, CLASS_IL | {"method": rule}, peers=("plain",))
    for rule in ("hal", "er-tricks", "loss-sgd", "loss-er")
]
METHODS += [
    Case(rule, CLASS_IL | {"method": rule, "train_size": 1000}, 1, 2, ("avalanche",))
    for rule in ("lwf", "mir", "gss")
]
MEMORIES = ("raw", "svd", "svd8", "compact", "png", "jpeg", "webp", "downscale")
FACTORS = [
    Case("er, batch 10", SHORT, 1, 2),
    *(
        Case(f"er, batch {b}", SHORT | {"batch_size": b, "replay_size": b, "train_size": 60_000}, 1, 2)
        for b in (64, 256)
    ),
    *(Case(f"er-{name}", SHORT | {"method": f"er-{name}"}, peers=("plain",)) for name in MEMORIES[1:]),
    Case("agem, batch 24 + 100", SHORT | {"method": "agem", "batch_size": 24, "replay_size": 100}, 1.4),
    *(
        Case(
            f"{method}, {tasks} tasks",
            SHORT | {"method": method, "tasks": tasks, "train_size": 2000, "test_size": 100},
            1.6 if method == "er-compact" else 1,
            peers=("plain",),
        )
        for method, tasks in (("er", 100), ("agem-svd", 100), ("er-compact", 100))
    ),
]
SLOW = SHORT | {"tasks": 2, "train_size": 320, "test_size": 64}
DEEP = [
    Case("resnet18", SLOW | {"model": "resnet18"}, 1.3),
    Case("mixer", SLOW | {"model": "mixer"}, 1.4 if mkl_holds_back() else 1),
    Case("resnet18-slim", SLOW | {"model": "resnet18-slim", "train_size": 640, "replay_size": 10}, 1.3),
    Case("cnn", SHORT | {"model": "cnn", "train_size": 3200}, 1.3),
]


def matmul_rate():
    """Float32 operations a second on one core."""
    torch.set_num_threads(1)
    square = torch.randn(1024, 1024)
    return 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=20))


def run_all(commands, lanes):
    """Each command's JSON output. A command is pinned to one core, and `lanes` of them run at once."""
    cores = SimpleQueue()
    for core in sorted(os.sched_getaffinity(0))[:lanes]:
        cores.put(core)

    def run(command):
        core = cores.get()
        done = subprocess.run(
            ["taskset", "-c", str(core), sys.executable, *command], capture_output=True, text=True
        )
        cores.put(core)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    with ThreadPoolExecutor(lanes) as pool:
        return list(pool.map(run, commands))


def command(case):
    return [str(Path(__file__).with_name("peer.py")), json.dumps(case.settings), "svdcl", *case.peers]


def ratios(cases, results, rate):
    def row(case, result):
        ours = result["svdcl"]
        cells = [case.name, f"{ours['seconds']:.1f}"]
        for peer, target in (("plain", case.plain_target), ("avalanche", case.avalanche_target)):
            seconds = result.get(peer, {}).get("seconds")
            cells += [f"{seconds:.1f}", at_least(seconds / ours["seconds"], target)] if seconds else ["", ""]
        counted = case.settings["method"].split("-")[0] in ("sgd", "er", "agem", "derpp")
        share = f"{ours['flop'] / ours['seconds'] / rate:.0%}" if counted else ""
        return [*cells, f"{ours['step_seconds'][-1] * 1e6:,.0f}", share]

    header = ["Case", "svdcl, s", "Plain, s", "Ratio", "Avalanche, s", "Ratio", "µs a step", "Of matmul rate"]
    return table(header, map(row, cases, results))


def headline(options):
    rate = matmul_rate()
    script = [[options.script, "--method", "agem"]] if options.script else []
    results = run_all([*map(command, HEADLINE), *script], options.lanes)
    by_name = dict(zip((case.name for case in HEADLINE), results, strict=False))
    rule_of = {case.name: HEADLINE[case.name.startswith("er")] for case in HEADLINE}
    cases = [rule_of[case.name]._replace(name=case.name) for case in HEADLINE[:-1]]
    yield f"One core multiplies float32 matrices at {rate / 1e9:.0f} GFLOP/s."
    yield ratios(cases, [by_name[rule_of[case.name].name] | by_name[case.name] for case in cases], rate)
    ours = {name: result["svdcl"]["seconds"] for name, result in by_name.items()}
    slowdown = at_most(ours["er-compact"] / ours["er-svd"], 1.15)
    yield f"`er-compact` takes {ours['er-compact']:.1f} s; over `er-svd`: {slowdown}."
    for result in results[len(HEADLINE) :]:
        ratio = at_least(result["seconds"] / ours["agem-svd"], 1.7)
        yield f"The reference script's A-GEM takes {result['seconds']:.1f} s; over `agem-svd`: {ratio}."


def methods(options):
    yield ratios(METHODS, run_all(map(command, METHODS), options.lanes), matmul_rate())


def deep(options):
    """ER. Where the processor has bfloat16, svdcl in that is set against the peers in float32 too."""
    cases, rate = list(DEEP), matmul_rate()
    results = run_all(map(command, cases), options.lanes)
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        halves = [
            Case(f"{c.name}, bfloat16", c.settings | {"precision": "bfloat16"}, 2, peers=()) for c in DEEP
        ]
        cases += halves
        results += list(map(or_, results, run_all(map(command, halves), options.lanes)))
    yield ratios(cases, results, rate)


def factors(options):
    results = run_all(map(command, FACTORS), options.lanes)
    yield ratios(FACTORS, results, matmul_rate())
    growth = []
    for case, result in zip(FACTORS, results, strict=True):
        if case.settings["tasks"] == 100:
            steps = result["svdcl"]["step_seconds"]
            early, late = sum(steps[1:11]) / 10, sum(steps[-10:]) / 10
            growth.append(
                [
                    case.settings["method"],
                    f"{early * 1e6:.0f}",
                    f"{late * 1e6:.0f}",
                    at_most(late / early, 1.1),
                ]
            )
    yield table(["Method", "µs a step, tasks 2 to 11", "Tasks 91 to 100", "Ratio"], growth)
