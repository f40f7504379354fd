"""References to code, built in or the user's, that any worker can load, and their fingerprints."""

import hashlib
import importlib
import importlib.util
import sys
import types
from dataclasses import dataclass
from functools import cache, reduce
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

import svdcl
from svdcl.errors import InputError

_TRAINING_CODE = (
    "engine/*.py",
    "methods/*.py",
    "memories/**/*.py",
    "models/*.py",
    "data/stream.py",
    "data/splits.py",
    "data/holdout.py",
    "data/transforms.py",
    "batch.py",
    "seeding.py",
)


@dataclass(frozen=True)
class Code:
    """An attribute of a module. A file's text travels with it, so workers need no shared disk."""

    module: str  # an importable name, or a file's path
    attribute: str
    text: str | None = None

    @classmethod
    def of(cls, value: Any) -> "Code":
        return cls(value.__module__, value.__qualname__)

    @classmethod
    def in_file(cls, path: Path, attribute: str = "") -> "Code":
        if not path.is_file():
            raise InputError(f"the Python file {path} does not exist")
        return cls(str(path.resolve()), attribute, importlib.util.decode_source(path.read_bytes()))

    def load(self) -> Any:
        try:
            module = (
                importlib.import_module(self.module)
                if self.text is None
                else _execute(self.module, self.text)
            )
            return reduce(getattr, filter(None, self.attribute.split(".")), module)
        except Exception as error:
            raise InputError(f"could not load {self.module}: {type(error).__name__}: {error}") from error

    def sources(self) -> list[str]:
        """The text of this code and of its neighbours that it imports; none for svdcl's own."""
        self.load()
        if self.text is not None:
            finder = ModuleFinder([str(Path(self.module).parent)], excludes=["svdcl"])
            finder.run_script(self.module)
            files = [vars(module)["__file__"] for _, module in sorted(finder.modules.items())]
            return [_text(Path(file)) for file in files if file and file.endswith(".py")]
        top = importlib.import_module(self.module.partition(".")[0])
        if top is svdcl:
            return []
        files = [
            file for folder in getattr(top, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))
        ]
        return [_text(file) for file in files or [Path(str(top.__file__))]]


@cache
def _execute(path: str, text: str) -> types.ModuleType:
    module = types.ModuleType(f"svdcl_user_{_digest([path, text])}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    if str(Path(path).parent) not in sys.path:
        sys.path.append(str(Path(path).parent))
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return module


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _digest(texts: list[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


@cache
def own_fingerprint() -> str:
    root = Path(svdcl.__file__).parent
    return _digest([_text(file) for pattern in _TRAINING_CODE for file in sorted(root.glob(pattern))])


def fingerprint(*codes: Code | None) -> str:
    """Of svdcl's training code, and of whichever of `codes` come from elsewhere."""
    return _digest([own_fingerprint(), *(text for code in codes if code for text in code.sources())])
