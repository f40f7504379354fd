"""The CPU time of coding a task of features and of scoring from the code, on one thread.

Run it with an .npz of CIFAR-100's features: python benchmarks/features.py cifar100-vitb.npz
"""

import sys
import time

import numpy as np
import torch
from verdicts import at_most, table

from svdcl.batch import Batch, Layout
from svdcl.engine.evaluation import score
from svdcl.learners.closed_form.rda import Rda
from svdcl.memories.compact import CompactMemory

TASKS, CLASSES, TARGET_SECONDS = 10, 100, 2


def seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def row(budget, train, test):
    """Scoring includes building the discriminant."""
    layout = Layout(train.x.shape[1:], torch.float32, CLASSES, CLASSES // TASKS, TASKS)
    memory = CompactMemory(CompactMemory.Options(budget_total=budget), layout)
    learner = Rda(Rda.Options(), layout, memories=[memory])
    tasks = [train.take((train.y % TASKS == task).nonzero()[:, 0]) for task in range(TASKS)]
    coding = max(seconds(list, learner.learn(data, task)) for task, data in enumerate(tasks))
    decoding = seconds(memory.decode, memory.stored[0])  # as on loading a file
    scoring = seconds(score, learner.predict, test, slice(0, CLASSES))
    return (
        budget,
        at_most(coding, TARGET_SECONDS),
        f"{decoding:.2f}",
        at_most(scoring, TARGET_SECONDS),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    arrays = np.load(sys.argv[1])
    parts = [
        Batch(torch.tensor(arrays[f"x_{part}"]).float(), torch.tensor(arrays[f"y_{part}"]).long())
        for part in ("train", "test")
    ]
    header = ["Bytes in all", "Slowest task coded, s", "Read from a file, s", "Test set scored, s"]
    print(table(header, (row(budget, *parts) for budget in ("15KB", "80KB", "400KB", "4MB"))))
