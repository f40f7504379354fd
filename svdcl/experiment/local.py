"""Run jobs on this machine, one per core."""

import gc
import logging
import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from loky import ProcessPoolExecutor
from loky.backend import get_context

from svdcl.data.dataset import Dataset, DataSource
from svdcl.data.load import load_dataset
from svdcl.errors import log
from svdcl.experiment.job import DeviceFullError, Job, failures, train
from svdcl.records import Record

Report = Callable[[Job, int], None]  # a job, and how many of its tasks are done
Finished = Iterator[tuple[Job, list[Record]]]
ATTEMPTS = 3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_progress: list[Any] = []  # in a worker, its queue to the parent
_load_once = lru_cache(maxsize=2)(load_dataset)


def run_locally(
    jobs: Sequence[Job],
    cores: int,
    dataset: Callable[[DataSource], Dataset],
    checkpoints: Path,
    report: Report,
) -> Finished:
    """Yield each job as it finishes. Its checkpoint is removed once the caller has kept its records."""
    workers = min(cores, len(jobs))
    # A perceptron's products are too small to share between threads; larger models can use the spare cores.
    jobs = [job if job.runs[0].setup.factored else replace(job, threads=cores // workers) for job in jobs]

    def checkpoint(job: Job) -> Path:
        return checkpoints / f"{job.name}.safetensors"

    finished = (
        _in_workers(jobs, workers, checkpoint, report)
        if workers > 1
        else _here(jobs, dataset, checkpoint, report)
    )
    for job, records in finished:
        yield job, records
        checkpoint(job).unlink(missing_ok=True)


def _here(
    jobs: Sequence[Job],
    dataset: Callable[[DataSource], Dataset],
    checkpoint: Callable[[Job], Path],
    report: Report,
) -> Finished:
    for job in jobs:
        try:
            records = train(
                job, dataset(job.runs[0].setup.source), checkpoint(job), report=partial(report, job)
            )
        except DeviceFullError as error:
            records = failures(job, str(error))
        assert records is not None
        yield job, records


class _Worker:
    """A process of its own, so that its death costs no other job anything."""

    def __init__(self) -> None:
        self.progress = get_context().SimpleQueue()
        self.pool = ProcessPoolExecutor(
            1, initializer=_start, initargs=(self.progress, os.getpid()), env=_ONE_THREAD
        )

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)


def _in_workers(
    jobs: Sequence[Job], count: int, checkpoint: Callable[[Job], Path], report: Report
) -> Finished:
    waiting, idle = deque(jobs), [_Worker() for _ in range(count)]
    running: dict[_Worker, tuple[Job, Future[list[Record] | None]]] = {}
    mishaps: Counter[str] = Counter()
    try:
        while waiting or running:
            while waiting and idle:
                # The last few jobs take turns, a checkpoint at a time, so that no core idles at the end.
                pause = count < len(waiting) + len(running) < 2 * count and waiting[0].device == "cpu"
                job, worker = waiting.popleft(), idle.pop()
                running[worker] = job, worker.pool.submit(_work, job, checkpoint(job), pause)
            wait([future for _, future in running.values()], timeout=0.2, return_when=FIRST_COMPLETED)
            for worker, (job, future) in list(running.items()):
                done = future.done()
                while not worker.progress.empty():
                    report(job, worker.progress.get())
                if not done:
                    continue
                idle.append(worker)
                del running[worker]
                try:
                    records = future.result()
                except (BrokenExecutor, DeviceFullError) as error:
                    idle.pop().stop()
                    full, records = isinstance(error, DeviceFullError), None
                    reason = str(error) if full else "a worker died, perhaps for want of memory"
                    if full and (idle or running):
                        log.warning("the GPU is full; going on with %d workers", len(idle) + len(running))
                    else:
                        log.warning("%s: %s", job.runs[0].setup.method, reason)
                        idle.append(_Worker())
                        mishaps[job.name] += 1
                        records = failures(job, reason) if mishaps[job.name] == ATTEMPTS else None
                if records is None:
                    waiting.append(job)
                else:
                    yield job, records
    finally:
        for worker in (*idle, *running):
            worker.stop()


def _start(progress: Any, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    log.setLevel(logging.ERROR)  # the parent has given the notices about the data
    _progress.append(progress)

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _work(job: Job, checkpoint: Path, pause: bool) -> list[Record] | None:
    records = train(job, _load_once(job.runs[0].setup.source), checkpoint, pause, _progress[0].put)
    if job.device.startswith("cuda"):  # hand this job's memory back to the other workers
        gc.collect()
        torch.cuda.empty_cache()
    return records
