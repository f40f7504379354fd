"""A job is what one worker trains at a time: a run, or a stack of runs."""

import hashlib
import platform
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from svdcl import __version__
from svdcl.data.dataset import Dataset
from svdcl.data.stream import Stream
from svdcl.engine.checkpoint import resume, save_checkpoint
from svdcl.engine.learner import Learner
from svdcl.engine.trainer import Trainer
from svdcl.errors import InputError
from svdcl.experiment.process import tuned_for_training
from svdcl.experiment.setup import Run
from svdcl.records import FORMAT_VERSION, Outcome, Record

CHECKPOINT_SECONDS = 2.0  # a shorter stretch of work is quicker to redo than to save
MAX_STACK = 40
_latest_stream: dict[object, Stream] = {}


class DeviceFullError(RuntimeError):
    """The job may well fit once it has the device more to itself."""


@dataclass(frozen=True)
class Job:
    runs: tuple[Run, ...]
    device: str
    threads: int = 1

    @cached_property
    def name(self) -> str:
        identity = [(run.setup.cell, run.setup.code_fingerprint, run.seed) for run in self.runs]
        return hashlib.sha256(repr((identity, self.device)).encode()).hexdigest()[:16]

    @property
    def work(self) -> float:
        return sum(run.setup.work for run in self.runs)

    @property
    def tasks(self) -> int:
        return self.runs[0].setup.layout.tasks


def resolve_device(name: str) -> torch.device:
    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    except RuntimeError:
        raise InputError(f"unknown device '{name}'; use auto, cpu, cuda or cuda:N") from None
    if device.type != "cpu":
        present = torch.accelerator.current_accelerator(check_available=True)
        count = torch.accelerator.device_count() if present and present.type == device.type else 0
        if (device.index or 0) >= count:
            raise InputError(f"the device '{name}' is not present on this machine; use --device cpu")
    return device


def make_jobs(runs: Sequence[Run], device: str) -> list[Job]:
    """On a GPU, stack the runs that differ only in seed and memory. Longer jobs come first."""
    stack = device.startswith("cuda")
    groups: dict[object, list[Run]] = {}
    for run in runs:
        setup = run.setup
        shared = (setup.source, setup.stream, setup.recipe(), setup.memory is None)
        groups.setdefault(shared if stack and setup.stackable else len(groups), []).append(run)
    stacks = []
    for group in groups.values():
        count = -(-len(group) // MAX_STACK)
        stacks += [tuple(group[part::count]) for part in range(count)]
    return sorted((Job(members, device) for members in stacks), key=lambda job: -job.work)


def train(
    job: Job,
    dataset: Dataset,
    checkpoint: Path | None = None,
    pause: bool = False,
    report: Callable[[int], None] = lambda tasks_done: None,
) -> list[Record] | None:
    """The job's records; or, if it may `pause`, None at its first checkpoint."""
    device = resolve_device(job.device)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    trainer = None
    try:
        with tuned_for_training(job.threads):
            trainer = _build_trainer(job, dataset, device)
            if not _advance(trainer, checkpoint, pause, report):
                return None
    except OSError:
        raise  # a full disk is no fault of the run's
    except Exception as error:
        if device.type != "cpu" and "out of memory" in str(error):
            raise DeviceFullError(
                "the GPU ran out of memory; try a smaller batch, or fewer seeds at a time"
            ) from None
        if trainer is None or trainer.check_finite():
            return failures(job, _describe(error))
    assert trainer is not None
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return [
        _record(run, learner.outcome, name) for run, learner in zip(job.runs, trainer.learners, strict=True)
    ]


def failures(job: Job, reason: str) -> list[Record]:
    return [_record(run, Outcome(error=reason), job.device) for run in job.runs]


def _advance(trainer: Trainer, checkpoint: Path | None, pause: bool, report: Callable[[int], None]) -> bool:
    """Train from the checkpoint on, saving it now and then. Says whether the end was reached."""
    if checkpoint:
        resume(trainer, checkpoint)
    due = time.monotonic() + CHECKPOINT_SECONDS
    while not trainer.finished:
        trainer.train_task()
        report(trainer.task)
        if checkpoint and not trainer.finished and (start := time.monotonic()) > due:
            save_checkpoint(trainer, checkpoint)
            if pause:
                return False
            due = time.monotonic() + max(CHECKPOINT_SECONDS, 50 * (time.monotonic() - start))
    return True


def _build_trainer(job: Job, dataset: Dataset, device: torch.device) -> Trainer:
    first = job.runs[0].setup
    if dataset.fingerprint != first.data_fingerprint:
        raise InputError("the data changed after the command began")
    key = (dataset.fingerprint, dataset.classes, first.stream, device)
    if key not in _latest_stream:
        _latest_stream.clear()
        _latest_stream[key] = Stream(dataset, first.stream, device)
    learners = [Learner(run.seed, run.setup.new_memory(device)) for run in job.runs]
    return Trainer(first.recipe(), learners, _latest_stream[key])


def _describe(error: Exception) -> str:
    """The error, and the last line outside any library that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if "-packages" not in frame.filename), frames[-1])
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


def _record(run: Run, outcome: Outcome, device: str) -> Record:
    libraries = {
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "python": platform.python_version(),
    }
    return Record(
        **dict(outcome),
        format_version=FORMAT_VERSION,
        method=run.setup.method,
        config=run.setup.config,
        seed=run.seed,
        data_fingerprint=run.setup.data_fingerprint,
        code_fingerprint=run.setup.code_fingerprint,
        versions={"svdcl": __version__} | libraries,
        device=device,
        finished=datetime.now(UTC),
    )
