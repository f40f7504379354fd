"""Save a trainer between tasks, and take it up again with the same result."""

from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from svdcl.engine.trainer import Trainer
from svdcl.errors import log
from svdcl.files import write_atomically
from svdcl.records import Outcome

_OUTCOMES = TypeAdapter(list[Outcome])


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in trainer.state().items()}
    outcomes = _OUTCOMES.dump_json([learner.outcome for learner in trainer.learners]).decode()
    write_atomically(path, save(tensors, {"task": str(trainer.task), "outcomes": outcomes}))


def resume(trainer: Trainer, path: Path) -> None:
    """Load the checkpoint, if there is one. Its name says which runs and which code it is for."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            state = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except FileNotFoundError:
        return
    except SafetensorError:
        log.warning("the checkpoint %s is damaged; starting that run again", path)
        return
    trainer.load(state, int(metadata["task"]))
    for learner, outcome in zip(trainer.learners, _OUTCOMES.validate_json(metadata["outcomes"]), strict=True):
        learner.outcome = outcome
