"""`svdcl sample`."""

from pathlib import Path
from typing import Annotated

import typer

from svdcl.cli import flags
from svdcl.cli.flags import option
from svdcl.files import atomic


def sample(
    file: Annotated[Path, typer.Argument(help="A generator that `svdcl fit` wrote.")],
    out: Annotated[
        Path, option("A .png grid (default samples.png), or .npz arrays x and y.", metavar="FILE")
    ] = Path("samples.png"),
    count: Annotated[int, option("How many samples (default 100).")] = 100,
    label: Annotated[
        str | None, option("Only this class, by name or number.", "--class", metavar="NAME")
    ] = None,
    task: Annotated[int | None, option("Only this task, counted from 0.")] = None,
    seed: Annotated[int, option("The random seed (default 0).")] = 0,
    plugins: flags.Plugins = None,
) -> None:
    """Draw samples from a saved generator."""
    import numpy as np

    from svdcl.generator import Generator

    flags.check_output(out, (".png", ".npz"), file)
    generator = Generator.load(file, plugins=plugins or ())
    x, y = generator.sample(count, label=label, task=task, seed=seed)
    with atomic(out) as scratch, scratch.open("wb") as target:
        if out.suffix.lower() == ".npz":
            np.savez(target, x=x.numpy(), y=y.numpy())
        else:
            from svdcl.cli.pictures import grid

            grid(x.view(count, *generator.fitted.layout.shape)[y.argsort(stable=True)]).save(target, "PNG")
    print(f"{out}: {count} samples")
