"""What svdcl tells its user: errors that name a cause, and notices on stderr."""

import logging

log = logging.getLogger("svdcl")


class InputError(ValueError):
    """Bad usage or input. The message names the cause and the fix; the CLI exits with status 2."""


class BudgetError(InputError):
    """A memory cannot fit in its budget. A suite leaves that cell empty."""

    def __init__(self, budget: int, smallest: int) -> None:
        super().__init__(budget, smallest)
        self.budget, self.smallest = budget, smallest

    def __str__(self) -> str:
        return f"a budget of {self.budget} bytes is too small; the smallest that works is {self.smallest}"
