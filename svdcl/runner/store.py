"""A results folder: which runs it holds that would come out the same again, and where a record goes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path

from svdcl import records
from svdcl.errors import InputError, log
from svdcl.plan.cell import Run
from svdcl.plan.plan import Plan
from svdcl.plugins.code import digest
from svdcl.records import Record
from svdcl.runner.saving import file_name


class Store:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"--out {folder} is a file; give a folder")
        self.folder, self.scratch = folder, folder / ".checkpoints"
        self._found = records.read(folder).records if folder.exists() else []
        self._finished: dict[tuple[str, int], list[Record]] = defaultdict(list)
        for record in sorted(self._found, key=lambda record: record.current_at):
            if record.error is None:
                self._finished[record.cell, record.seed].append(record)

    def holds(self, run: Run) -> bool:
        """Whether any code at all has finished this run."""
        return bool(self._finished.get((run.cell.key, run.seed)))

    def reusable(self, run: Run, kinds: Collection[str] = ()) -> Record | None:
        """A record that running again would give, with these `kinds` of saved file beside it."""
        cell, wanted = (
            run.cell,
            [file_name(task, kind) for kind in kinds for task in range(run.cell.layout.tasks)],
        )
        for record in reversed(self._finished.get((cell.key, run.seed), ())):
            held = {
                name.partition(".")[2]
                for name in record.saved
                if record.folder and (record.folder / name).exists()
            }
            same = record.code_fingerprint == cell.code_fingerprint and cell.usage.unchanged(record.used)
            if same and held.issuperset(wanted):
                return record.model_copy(update={"config": cell.config, "implied": cell.implied})
        return None

    def confirm(self, reused: list[tuple[Run, Record]]) -> None:
        """Reports go by the latest code, so a record that other code has followed must say it is back."""

        def made_by(record: Record) -> dict[str, str]:
            return record.made_by | {record.cell: record.code_fingerprint}

        last_run: dict[str, dict[str, datetime]] = defaultdict(dict)
        for record in sorted(self._found, key=lambda record: record.current_at):
            for part, version in made_by(record).items():
                last_run[part][version] = record.current_at
        for run, record in reused:
            others = (
                at for part, own in made_by(record).items() for v, at in last_run[part].items() if v != own
            )
            if any(at > record.current_at for at in others):
                record.confirmed = datetime.now(UTC)
                self.keep(run, record)

    def keep(self, run: Run, record: Record, saved: Sequence[Path] = ()) -> None:
        """Other code's records, and failures, have files of their own, so that none replaces a result."""
        words = "-".join(filter(None, map(record.config.get, ("dataset", "split", "rule", "memory"))))
        slug = "".join(c if c.isascii() and c.isalnum() else "-" for c in words).strip("-")[:80]
        folder = record.folder = (
            record.folder or self.folder / f"{slug}-{run.cell.key}-{record.code_fingerprint[:8]}"
        )
        failure = folder / f"seed-{run.seed}.failed.json"
        if record.error:
            place = ", ".join(str(record.config[key]) for key in ("dataset", "split", "model"))
            log.error("%s, seed %d, failed: %s [%s]", record.method, record.seed, record.error, place)
            records.write(failure, record)
            return
        stem = f"seed-{run.seed}" + f"-{digest(sorted(record.used.items()))[:8]}" * bool(record.used)
        folder.mkdir(parents=True, exist_ok=True)
        for file in saved:
            file.replace(folder / f"{stem}.{file.name}")
        record.saved = sorted(file.name for file in folder.glob(f"{stem}.task-*"))
        records.write(folder / f"{stem}.json", record)
        failure.unlink(missing_ok=True)

    def keep_layout(self, plan: Plan) -> None:
        """One manifest per command, which `compare` merges, so that commands can share a folder."""
        if plan.manifest.suite:
            whole = plan.manifest.model_copy(update={"entries": plan.whole_suite})
            name = digest([(entry.cell, entry.seeds) for entry in whole.entries])[:8]
            records.write(self.folder / "suites" / f"{whole.suite}-{name}.json", whole)
