"""Save a trainer between tasks, and take it up again with the same result."""

from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError

from svdcl.engine.trainer import Trainer
from svdcl.errors import log
from svdcl.records import Outcome
from svdcl.tensor_files import read_tensors, write_tensors

_OUTCOMES = TypeAdapter(list[Outcome])


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    outcomes = _OUTCOMES.dump_json([learner.outcome for learner in trainer.learners]).decode()
    write_tensors(path, trainer.state(), {"task": str(trainer.task), "outcomes": outcomes})


def resume(trainer: Trainer, path: Path) -> None:
    """Load the checkpoint, if there is one. Its name says which runs and which code it is for."""
    try:
        state, metadata = read_tensors(path)
    except FileNotFoundError:
        return
    except SafetensorError:
        log.warning("the checkpoint %s is damaged; starting that run again", path)
        return
    trainer.load(state, int(metadata["task"]))
    for learner, outcome in zip(trainer.learners, _OUTCOMES.validate_json(metadata["outcomes"]), strict=True):
        learner.outcome = outcome
