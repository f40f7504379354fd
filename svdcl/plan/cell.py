"""One place in a table with all its settings, typed; and one seed's run of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from svdcl.batch import Layout
from svdcl.data.dataset import DataSource
from svdcl.engine import trainer
from svdcl.models.pretrained import Pretrained
from svdcl.plugins.code import Code, digest
from svdcl.plugins.usage import Usage
from svdcl.records import NO_MODEL, cell_key
from svdcl.settings.options import Options
from svdcl.settings.protocol import Protocol
from svdcl.settings.stream import StreamOptions


@dataclass(frozen=True)
class Part:
    """A rule, learner, memory or model, with its own options. Plain data, so that any worker can have it."""

    name: str
    code: Code
    version: str
    options: dict[str, Any]
    implied: tuple[str, ...] = ()  # the options that the cell's key leaves out

    @classmethod
    def of(cls, name: str, code: Code, revision: int, options: Options) -> "Part":
        version = str(revision) if code.built_in else digest(code.version, revision)
        return cls(name, code, version, options.dump(), tuple(options.implied() if code.built_in else ()))


@dataclass(frozen=True)
class Cell:
    """As it was asked for. A learner that takes no gradient step has no protocol and no model."""

    method: str  # as the user wrote it
    source: DataSource
    stream: StreamOptions
    learner: Part
    memory: Part | None = None
    protocol: Protocol | None = None
    model: Part | None = None
    pretrained: Pretrained | None = None
    written: frozenset[str] = frozenset()  # the settings that are not left to their defaults

    @property
    def parts(self) -> dict[str, Part]:
        roles = {"rule": self.learner, "memory": self.memory, "model": self.model}
        return {f"{role}:{part.name}": part for role, part in roles.items() if part}


@dataclass(frozen=True, kw_only=True)
class ReadyCell(Cell):
    """A cell fitted to the outline of its data, with every size worked out."""

    dataset: str
    data_fingerprint: str | None  # None until the data has been read
    layout: Layout
    train_examples: int  # in one epoch of every task
    test_examples: int  # in all the tasks
    work: float  # in multiplications, taking any network for the MLP; it orders runs and shows progress
    replayed: int = 0  # rows in a step
    factored: bool = False  # whether its model takes the perceptrons' fast path
    stackable: bool = False  # whether nothing in its steps, or after them, is particular to one run
    probe: str = ""  # a hash of what a user's model was built from

    @cached_property
    def config(self) -> dict[str, Any]:
        """Every effective setting, as a record holds them."""
        names = {"dataset": self.dataset, "model": self.model.name if self.model else NO_MODEL}
        names |= {"rule": self.learner.name} | ({"memory": self.memory.name} if self.memory else {})
        stream = self.stream.replace(tasks=self.layout.tasks).dump()
        options = {key: value for part in self.parts.values() for key, value in part.options.items()}
        pretrained = self.pretrained.settings if self.pretrained else {}
        return names | stream | (self.protocol.dump() if self.protocol else {}) | pretrained | options

    @cached_property
    def implied(self) -> list[str]:
        shared = [*self.stream.implied(), *(self.protocol.implied() if self.protocol else ())]
        shadowed = {key for part in self.parts.values() for key in part.options}
        own = [key for part in self.parts.values() for key in part.implied]
        return [key for key in shared if key not in shadowed] + own

    @cached_property
    def key(self) -> str:
        return cell_key(self.config, self.data_fingerprint or self.source.name, self.implied)

    @cached_property
    def code(self) -> dict[str, str]:
        pretrained = {f"network:{self.pretrained.name}": self.pretrained.version} if self.pretrained else {}
        return (
            {"engine": str(trainer.REVISION)}
            | {name: p.version for name, p in self.parts.items()}
            | pretrained
        )

    @cached_property
    def code_fingerprint(self) -> str:
        return digest(self.code, self.probe)

    @property
    def usage(self) -> Usage:
        return Usage({name: part.code.folder for name, part in self.parts.items()})


@dataclass(frozen=True)
class Run:
    cell: ReadyCell
    seed: int

    @property
    def stream(self) -> StreamOptions:
        return self.cell.stream.for_seed(self.seed)
