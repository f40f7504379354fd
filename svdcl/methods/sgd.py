from collections.abc import Sequence

from svdcl.batch import Batch
from svdcl.methods.base import Rule
from svdcl.models.network import Network
from svdcl.options import Options


class Sgd(Rule[Options]):
    """Fine-tuning with no memory: the lower bound."""

    static = True

    def step(self, net: Network, batch: Batch, replay: Sequence[Batch]) -> None:
        net.descend(net.gradient(batch))
