"""Match what users type to known names, ignoring case, `-` and `_`."""

import difflib
from collections.abc import Iterable, Sequence
from functools import lru_cache

from svdcl.errors import InputError


@lru_cache(1024)
def fold(name: str) -> str:
    return name.strip().casefold().replace("-", "").replace("_", "")


def find(name: str, known: Iterable[str]) -> str | None:
    return next((candidate for candidate in known if fold(candidate) == fold(name)), None)


def match(name: str, known: Iterable[str], kind: str) -> str:
    """Return the known spelling of `name`, or refuse it with the nearest one."""
    spellings = {fold(candidate): candidate for candidate in known}
    if fold(name) in spellings:
        return spellings[fold(name)]
    nearest = difflib.get_close_matches(fold(name), spellings, n=1, cutoff=0)
    hint = f"; did you mean '{spellings[nearest[0]]}'?" if nearest else ""
    choices = f" Choose from {', '.join(spellings.values())}." if 1 < len(spellings) <= 12 else ""
    raise InputError(f"unknown {kind} '{name}'{hint}{choices}")


def class_index(name: str, classes: Sequence[str]) -> int:
    """A class by its name or, where no name is a number, by its place in `classes`."""
    if (
        name.isdecimal()
        and not any(map(str.isdecimal, classes))
        and (int(name) < len(classes) or not classes)
    ):
        return int(name)
    return classes.index(name if name in classes else match(name, classes, "class"))
