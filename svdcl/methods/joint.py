from svdcl.batch import Batch, join
from svdcl.methods.base import Context
from svdcl.methods.sgd import Sgd
from svdcl.models.network import Network


class Joint(Sgd):
    """One network trained on all tasks shuffled together: the upper bound."""

    from_scratch = True
    uncorrectable = "it sees all classes together, so no task is favoured"

    def begin_task(self, net: Network, context: Context, data: Batch) -> Batch | None:
        if context.task:
            return None
        return join(*map(context.stream.train, range(context.stream.layout.tasks)))
