"""One run's own part of training: its memory, its random streams and its measurements."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch

from svdcl.batch import Layout
from svdcl.config import Protocol
from svdcl.memories.base import Memory
from svdcl.methods.base import Rule
from svdcl.models.build import Factory
from svdcl.options import Options
from svdcl.records import Outcome
from svdcl.seeding import generator


@dataclass(frozen=True)
class Recipe:
    """What stacked runs have in common."""

    protocol: Protocol
    model: Factory
    rule: type[Rule[Any]]
    rule_options: Options

    def layout(self, layout: Layout) -> Layout:
        return replace(layout, logits=self.rule.stores_logits)


@dataclass
class Learner:
    seed: int
    memory: Memory[Any] | None
    outcome: Outcome = field(default_factory=Outcome)

    def reseed(self, task: int, device: torch.device) -> None:
        """Streams start afresh at each task, so a checkpoint need not hold their state."""
        self.order_rng = generator(self.seed, "order", task)
        self.memory_rng = generator(self.seed, "memory", task)
        self.replay_rng = generator(self.seed, "replay", task, device=device)
        self.augment_rng = generator(self.seed, "augment", task, device=device)
        self.rule_rng = generator(self.seed, "rule", task, device=device)
