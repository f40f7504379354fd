"""Carry a plan out: do only the runs that are missing, and keep each record as it arrives."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from loky import cpu_count

from svdcl import records
from svdcl.errors import InputError, log
from svdcl.experiment.job import Job, make_jobs, resolve_device
from svdcl.experiment.local import Report, run_locally
from svdcl.experiment.plan import Plan
from svdcl.experiment.setup import Run
from svdcl.records import Record, Results


@dataclass(frozen=True)
class Resources:
    device: str = "auto"
    jobs: int | None = None
    scheduler: str | None = None

    @property
    def cores(self) -> int:
        return int(min(self.jobs or cpu_count(), cpu_count()))


class Runner:
    def __init__(self, plan: Plan, out: Path, resources: Resources) -> None:
        if out.exists() and not out.is_dir():
            raise InputError(f"--out {out} is a file; give a folder")
        if resources.jobs is not None and resources.jobs < 1:
            raise InputError("--jobs must be at least 1")
        self.plan, self.out, self.resources = plan, out, resources
        # On a cluster each worker decides what `auto` means for itself.
        self.device = resources.device if resources.scheduler else str(resolve_device(resources.device))
        self.done: list[Record] = []
        self.missing: list[Run] = []
        self._sort_runs()
        self.jobs: list[Job] = make_jobs(self.missing, self.device)

    def run(self, report: Report = lambda job, tasks_done: None) -> Results:
        """This plan's records and manifest."""
        self.out.mkdir(parents=True, exist_ok=True)
        self._write_manifest()
        dataset = self.plan.resolver.dataset
        if self.resources.scheduler and self.jobs:
            from svdcl.experiment.cluster import run_on_cluster

            finished = run_on_cluster(self.jobs, self.resources.scheduler, dataset)
        else:
            finished = run_locally(
                self.jobs, self.resources.cores, dataset, self.out / ".checkpoints", report
            )
        for job, made in finished:
            for run, record in zip(job.runs, made, strict=True):
                self._keep(run, record)
            self.done += made
            report(job, job.tasks)
        return Results(self.done, [self.plan.manifest])

    def _keep(self, run: Run, record: Record) -> None:
        """A failure has a file of its own, so that it never takes a finished result's place."""
        path = run.path(self.out)
        failure = path.with_suffix(".failed.json")
        records.write(failure if record.error else path, record)
        if record.error:
            log.error("%s, seed %d, failed: %s", record.method, record.seed, record.error)
        else:
            failure.unlink(missing_ok=True)

    def _sort_runs(self) -> None:
        found = records.read(self.out).records if self.out.exists() else []
        whole = {(r.cell, r.seed, r.code_fingerprint): r for r in found if r.error is None}
        by_any_code = {key[:2] for key in whole}
        stale = 0
        for run in self.plan.runs:
            if record := whole.get((run.setup.cell, run.seed, run.setup.code_fingerprint)):
                self.done.append(record.model_copy(update={"config": run.setup.config}))
            else:
                self.missing.append(run)
                stale += (run.setup.cell, run.seed) in by_any_code
        if stale:
            log.warning("%d records were made by other training code, and will be run again", stale)

    def _write_manifest(self) -> None:
        """One file per command, which `compare` merges, so that commands can share a folder."""
        manifest = self.plan.manifest
        if manifest.suite:
            whole = manifest.model_copy(update={"entries": self.plan.whole_suite})
            digest = hashlib.sha256(repr([(e.cell, e.seeds) for e in whole.entries]).encode()).hexdigest()[:8]
            records.write(self.out / "suites" / f"{manifest.suite}-{digest}.json", whole)
