"""A rough time for runs not yet done, from timing a few steps of each network here."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cache

import torch

from svdcl.batch import Batch, Layout
from svdcl.models.build import build_network
from svdcl.plugins.code import Code
from svdcl.plugins.workspace import Workspace
from svdcl.runner.job import Job
from svdcl.settings.protocol import Protocol

OVERHEAD = 1.25  # gathering batches, projecting and fitting, beside the bare step
MULTIPLICATIONS_A_SECOND = 3e10  # for a learner without a network


def estimate_seconds(jobs: Sequence[Job], device: torch.device, cores: int) -> float:
    torch.set_num_threads(1)
    seconds = []
    for job in jobs:  # a stack's step costs about as much as one run's eager step
        cell, protocol = job.cell, job.cell.protocol
        if not (protocol and cell.model):
            seconds.append(cell.work / MULTIPLICATIONS_A_SECOND)
            continue
        shape = Protocol(hidden=protocol.hidden, precision=protocol.precision)
        rows = protocol.batch_size + cell.replayed
        timed = round(2 ** (round(2 * math.log2(rows)) / 2))  # a grid of sizes shares a few timings
        step, inference = _time_network(cell.model.code, cell.layout, shape, timed, device)
        steps = protocol.epochs * cell.train_examples / protocol.batch_size * rows / timed
        scored = cell.test_examples * (2 + protocol.epochs * (cell.layout.tasks + 1) / 2)
        seconds.append(OVERHEAD * (steps * step + scored * inference))
    return max([sum(seconds) / (cores if device.type == "cpu" else 1), *seconds])


@cache
def _time_network(
    model: Code, layout: Layout, protocol: Protocol, rows: int, device: torch.device
) -> tuple[float, float]:
    """Seconds for a step, and for scoring one example."""
    with (workspace := Workspace({"": model})).active():
        net = build_network(workspace.load(model), layout, protocol, [0], device)
    batch = Batch(torch.randn(rows, *layout.shape), torch.zeros(rows, dtype=torch.long)).to(device)

    def step() -> object:
        net.descend(net.gradient(batch))
        return net.weights[0].item()

    return _best(step), _best(lambda: net.logits(batch.x)[0, 0].item()) / rows


def _best(action: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < 0.02:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)
