"""Every rule, memory and model by name: the built-in ones, installed packages', and files'."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path

from svdcl import names
from svdcl.errors import InputError
from svdcl.experiment.code import Code
from svdcl.memories import MEMORIES
from svdcl.memories.base import TaskMemory
from svdcl.methods import RULES
from svdcl.methods.base import Rule
from svdcl.models.build import MODELS

ALL_TRICKS = "iba+bic+elrd+lars"
# Other commas belong to a value, as in hidden=100,100.
_NEXT_OPTION = re.compile(r",(?=\s*[A-Za-z][\w-]*\s*=)")


@dataclass(frozen=True)
class Method:
    """`NAME[:option=value,...]`, understood."""

    text: str
    rule: str
    memory: str | None  # None where the name gives none
    options: dict[str, object]
    all_tricks: bool = False

    def is_among(self, choices: Iterable["Method"]) -> bool:
        """Whether one of `choices` has this name, and no option that differs from this method's."""
        name = (self.rule, self.memory, self.all_tricks)
        return any(
            (c.rule, c.memory, c.all_tricks) == name and c.options.items() <= self.options.items()
            for c in choices
        )


def parse_options(text: str) -> tuple[str, dict[str, object]]:
    name, _, listed = text.partition(":")
    options: dict[str, object] = {}
    for option in filter(None, _NEXT_OPTION.split(listed.strip().rstrip(","))):
        key, equals, value = option.partition("=")
        key = key.strip().lower().lstrip("-").replace("-", "_")
        if not equals or key in options:
            raise InputError(f"in '{text}', write each option once, as name=value")
        options[key] = value.strip()
    return name, options


class Registry:
    def __init__(self, plugins: Iterable[Path] = ()) -> None:
        self.rules = {name: Code.of(rule) for name, rule in RULES.items()}
        self.memories = {name: Code.of(memory) for name, memory in MEMORIES.items()}
        self.models = {name: Code.of(factory) for name, factory in MODELS.items()}
        installed = entry_points()
        for kind in ("rules", "memories", "models"):
            for point in installed.select(group=f"svdcl.{kind}"):
                self._add(getattr(self, kind), point.name, Code(point.module, point.attr))
        for path in plugins:
            self._add_file(path)

    def method(self, text: str) -> Method:
        name, options = parse_options(text)
        pairs: dict[str, tuple[str, str | None]] = {rule: (rule, None) for rule in self.rules}
        pairs["er-tricks"] = ("er", None)
        joined = {f"{rule}-{memory}": (rule, memory) for rule in self.rules for memory in self.memories}
        name = names.match(name, joined | pairs, "method")
        rule, memory = (joined | pairs)[name]
        return Method(text.strip(), rule, memory, options, all_tricks=name == "er-tricks")

    def model(self, text: str, folder: Path = Path()) -> tuple[str, Code]:
        """The name to record, and the factory: a known one, `file.py:factory` or `module:factory`."""
        if ":" not in text:
            if text.endswith(".py"):
                raise InputError(f"name the function that builds the model, as in {text}:build")
            name = names.match(text, self.models, "model")
            return name, self.models[name]
        module, _, attribute = text.rpartition(":")
        file = folder / (module if module.endswith(".py") else module.replace(".", "/") + ".py")
        code = (
            Code.in_file(file, attribute)
            if module.endswith(".py") or file.is_file()
            else Code(module, attribute)
        )
        return text.removeprefix("./"), code

    def _add_file(self, path: Path) -> None:
        code = Code.in_file(path)
        module = code.load()
        count = len(self.rules) + len(self.memories)
        for attribute, value in vars(module).items():
            own = inspect.isclass(value) and value.__module__ == module.__name__
            if own and issubclass(value, Rule | TaskMemory) and "name" in vars(value):
                if inspect.isabstract(value):
                    missing = ", ".join(sorted(value.__abstractmethods__))
                    raise InputError(f"{attribute} in {path} does not define {missing}")
                table = self.rules if issubclass(value, Rule) else self.memories
                self._add(table, vars(value)["name"], replace(code, attribute=attribute))
        if len(self.rules) + len(self.memories) == count:
            raise InputError(f"{path} defines no subclass of svdcl.Rule or svdcl.TaskMemory with a `name`")

    @staticmethod
    def _add(table: dict[str, Code], name: str, code: Code) -> None:
        if names.find(name, table):
            raise InputError(f"{code.module} defines '{name}', but that name is taken; choose another")
        table[name] = code
