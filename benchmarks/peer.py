"""Time one seed of one case in svdcl, a plain loop or Avalanche, in turn on one thread.

    python benchmarks/peer.py '{"dataset": "mnist", "method": "agem"}' svdcl plain

The time covers training, memory fitting and evaluation. It leaves out imports and making the tasks.
"""

import contextlib
import json
import sys
import time
from importlib import import_module
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import torch

from svdcl.data.load import load_dataset
from svdcl.data.stream import Stream
from svdcl.models.build import build_module
from svdcl.plan.cell import Run
from svdcl.plan.plan import Planner, Request
from svdcl.runner.build import build_trainer, workspace_for
from svdcl.runner.process import tuned_for_training


def measure(peer, case):
    case = dict(case)
    import scipy.optimize  # noqa: F401  (some rules import it when first needed)

    device, seed = torch.device(case.pop("device", "cpu")), case.pop("seed", 0)
    amended = case.pop("amended", False)  # Avalanche, without its departures from the published method
    axes = {axis: [case.pop(axis)] for axis in ("dataset", "split", "model", "method") if axis in case}
    request = Request(axes=axes, settings=case, plugins=[Path(__file__).with_name("loss_rules.py")])
    (cell,) = Planner(request).fit(lambda cell: (load_dataset(cell.source).outline, None)).cells
    stream = Stream(load_dataset(cell.source), cell.stream, device)
    tasks = range(stream.layout.tasks)
    if peer == "svdcl":
        runs = [Run(cell, seed)]
        trainer = build_trainer(runs, stream, workspace_for(runs))
        outcome, spent = trainer.outcomes[0], [(0.0, 0)]
        with tuned_for_training(1):
            for _ in tasks:
                trainer.train_task()
                spent.append((outcome.seconds.training, outcome.steps))
        step = [(b[0] - a[0]) / (b[1] - a[1]) for a, b in pairwise(spent) if b[1] > a[1]]
        return {
            "seconds": outcome.seconds.total,
            "accuracy": fmean(outcome.curve),
            "final": fmean(outcome.accuracy_matrix[-1]),
            "step_seconds": step,
        } | work(cell)
    scale = stream.scaler(cell.protocol.normalize)
    train, test = ([(scale(b.x), b.y) for b in map(part, tasks)] for part in (stream.train, stream.test))
    model = build_module(cell.model.code.find(), stream.layout, cell.protocol, seed).to(device)
    config = cell.config | {"rule": cell.learner.name.removeprefix("loss-"), "amended": amended}
    rows = import_module({"plain": "plain", "avalanche": "in_avalanche"}[peer]).run(
        model, config, train, test
    )
    start = time.perf_counter()
    torch.manual_seed(seed)
    matrix = list(rows)
    return {
        "seconds": time.perf_counter() - start,
        "accuracy": fmean(map(fmean, matrix)),
        "final": fmean(matrix[-1]),
    }


def work(cell):
    """The floating-point operations of plain backpropagation over the run's rows, and of its scoring."""
    from torch.utils.flop_counter import FlopCounterMode

    module = build_module(cell.model.code.find(), cell.layout, cell.protocol, 0)
    with FlopCounterMode(display=False) as counter:
        logits = module(torch.zeros(2, *cell.layout.shape))
        forward = counter.get_total_flops() / 2
        logits.sum().backward()
    tasks = cell.layout.tasks
    replayed = cell.replayed / cell.protocol.batch_size * (tasks - 1) / tasks
    scored = cell.test_examples * (2 + (tasks + 1) / 2 - 1 / tasks)
    return {"flop": cell.train_examples * (1 + replayed) * counter.get_total_flops() / 2 + scored * forward}


if __name__ == "__main__":
    torch.set_num_threads(1)
    # A process for each peer, so that none inherits another's warm caches or allocator settings.
    with contextlib.redirect_stdout(sys.stderr), get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        result = {peer: pool.apply(measure, (peer, json.loads(sys.argv[1]))) for peer in sys.argv[2:]}
    print(json.dumps(result))
