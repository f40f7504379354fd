"""The compact generator: one shared basis and a mixture per class, rounded and coded to fit a budget."""

import torch
from pydantic import PositiveInt

from svdcl.batch import Batch, Layout, as_float
from svdcl.memories.base import BudgetOptions, Stored, TaskMemory
from svdcl.memories.compact import codec
from svdcl.memories.compact.model import Capacity, fit_model
from svdcl.memories.compact.source import Subspaces


class CompactOptions(BudgetOptions):
    samples: PositiveInt = 10_000


class CompactMemory(TaskMemory[CompactOptions]):
    """A mixture of low-rank normals in one basis per task, made to fit a budget."""

    Options = CompactOptions

    @classmethod
    def resolve(cls, options: CompactOptions, layout: Layout) -> CompactOptions:
        return options.checked(layout, codec.smallest_budget(layout))

    def fit_size(self) -> int:
        return self.options.samples

    def encode(self, data: Batch, rng: torch.Generator) -> Stored:
        budget = self.options.per_task(self.layout)
        x = as_float(data.x).flatten(1)
        exponents = codec.feature_exponents(x, self.layout)
        scaled = x / codec.feature_scales(exponents) if exponents.numel() else x
        capacity = Capacity.for_budget(budget, self.layout.pixels, len(data.y.unique()))
        model = fit_model(scaled, data.y, capacity, saturating=self.layout.dtype == torch.uint8)
        content = codec.pack(model, exponents, self.layout, budget)
        return {"code": torch.frombuffer(bytearray(content), dtype=torch.uint8)}

    def decode(self, stored: Stored) -> Subspaces:
        return codec.unpack(stored["code"].numpy().tobytes(), self.layout)

    def facts(self) -> dict[str, int]:
        sources = [source for source in self.sources if isinstance(source, Subspaces)]
        return super().facts() | {
            "directions": max((source.basis.shape[1] for source in sources), default=0),
            "components": max((source.labels.shape[1] for source in sources), default=0),
        }
