"""One table cell's settings, fully resolved, and one seed's run of it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from svdcl.batch import Layout
from svdcl.config import Protocol, StreamOptions
from svdcl.data.dataset import DataSource
from svdcl.engine.learner import Recipe
from svdcl.experiment.code import Code
from svdcl.memories.base import Memory, TaskMemory
from svdcl.records import cell_key


@dataclass(frozen=True)
class Setup:
    """Plain data, so that it can be sent to any worker."""

    method: str
    config: dict[str, Any]  # every effective setting
    source: DataSource
    stream: StreamOptions
    protocol: Protocol
    model: Code
    rule: Code
    memory: Code | None
    data_fingerprint: str
    code_fingerprint: str
    layout: Layout
    train_examples: int  # in one epoch of every task
    test_examples: int  # in all the tasks
    factored: bool  # whether its model takes the perceptrons' fast path

    @cached_property
    def cell(self) -> str:
        return cell_key(self.config, self.data_fingerprint)

    @property
    def stackable(self) -> bool:
        """Whether nothing in its steps, or after them, is particular to one run."""
        frozen = self.memory is None or issubclass(self.memory.load(), TaskMemory)
        plain = self.protocol.optimizer == "sgd" and not {"bic", "cbic"} & set(self.protocol.tricks)
        return self.factored and frozen and plain and bool(self.rule.load().static)

    def recipe(self) -> Recipe:
        rule = self.rule.load()
        return Recipe(self.protocol, self.model.load(), rule, rule.Options.parse(self.config))

    def new_memory(self, device: torch.device) -> Memory[Any] | None:
        kind = self.memory.load() if self.memory else None
        return kind(kind.Options.parse(self.config), self.layout, device) if kind else None

    @property
    def rows_per_step(self) -> int:
        return int(self.protocol.batch_size + self.rule.load().draws * self.config.get("replay_size", 0))

    @property
    def work(self) -> float:
        """Examples to pass through the network, for ordering runs and showing progress."""
        return self.train_examples * self.protocol.epochs * self.rows_per_step / self.protocol.batch_size


@dataclass(frozen=True)
class Run:
    setup: Setup
    seed: int

    def path(self, out: Path) -> Path:
        config = self.setup.config
        words = (config["dataset"], config["split"], config["rule"], config.get("memory"))
        slug = "".join(c if c.isascii() and c.isalnum() else "-" for c in "-".join(filter(None, words)))
        return out / f"{slug.strip('-')[:80]}-{self.setup.cell}" / f"seed-{self.seed}.json"
