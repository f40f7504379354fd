"""`svdcl run`."""

from pathlib import Path
from typing import Annotated

import typer

from svdcl.cli import flags
from svdcl.cli.flags import option

_NOT_SETTINGS = (
    *("config", "dataset", "split", "method", "model", "plugins", "data_dir", "offline"),
    *("device", "jobs", "scheduler", "out", "style", "dry_run"),
)


def run(
    config: Annotated[str | None, option("A built-in suite's name, or a YAML file.", metavar="SUITE")] = None,
    dataset: Annotated[
        list[str] | None, option("A name (default fashion-mini) or a path; repeatable.", metavar="NAME")
    ] = None,
    split: Annotated[
        list[str] | None,
        option(
            "Domain-IL: rotation (default), class, permutation, domains. Class-IL: class-il.", metavar="NAME"
        ),
    ] = None,
    method: Annotated[
        list[str] | None, option("NAME[:option=value,...] (default agem-svd); repeatable.", metavar="NAME")
    ] = None,
    model: Annotated[
        list[str] | None, option("mlp (default), cnn, mixer, resnet18, or file.py:factory.", metavar="NAME")
    ] = None,
    seeds: Annotated[int | None, option("How many seeds (default 5).")] = None,
    first_seed: Annotated[int | None, option("The first of them (default 0).")] = None,
    batch_size: Annotated[int | None, option("Stream batch (10 for the MLP, else 32).")] = None,
    replay_size: Annotated[int | None, option("Replay batch (default 32).")] = None,
    lr: Annotated[float | None, option("Learning rate (0.01 for the MLP).")] = None,
    epochs: Annotated[int | None, option("Epochs per task (default 1).")] = None,
    optimizer: Annotated[str | None, option("sgd (default), momentum or adam.", metavar="NAME")] = None,
    tasks: flags.Tasks = None,
    train_size: Annotated[int | None, option("Cap on training images per task.")] = None,
    test_size: Annotated[int | None, option("Cap on scored images per task.")] = None,
    validation: Annotated[
        float | None, option("Hold out this fraction of the training data, and score on it.", metavar="F")
    ] = None,
    angles: flags.Angles = None,
    class_groups: flags.ClassGroups = None,
    class_order: flags.ClassOrder = None,
    image_size: flags.ImageSize = None,
    hidden: Annotated[str | None, option("The MLP's widths (default 200,200).", metavar="LIST")] = None,
    init: Annotated[str | None, option("torch (default) or xavier.", metavar="NAME")] = None,
    normalize: Annotated[
        str | None, option("standard (default), or none for pixels / 255.", metavar="NAME")
    ] = None,
    augment: Annotated[str | None, option("none (default) or crop-flip.", metavar="NAME")] = None,
    rank: flags.Rank = None,
    samples: flags.Samples = None,
    buffer: flags.Buffer = None,
    buffer_total: Annotated[int | None, option("Raw images for the whole stream (200 in Class-IL).")] = None,
    budget: flags.Budget = None,
    budget_total: Annotated[str | None, option("Stored bytes for the whole stream.", metavar="SIZE")] = None,
    tricks: Annotated[
        str | None, option("Any of iba, bic, cbic, elrd, brs, lars, joined by +.", metavar="LIST")
    ] = None,
    elrd_ratio: Annotated[float | None, option("ELrD's first rate over its last (default 6).")] = None,
    precision: Annotated[str | None, option("float32 (default) or bfloat16.", metavar="NAME")] = None,
    plugins: flags.Plugins = None,
    device: Annotated[str, option("auto (default), cpu, cuda or cuda:N.", metavar="NAME")] = "auto",
    jobs: Annotated[int | None, option("Use at most this many cores in all.")] = None,
    scheduler: Annotated[
        str | None, option("Send the runs to this Dask scheduler.", metavar="ADDRESS")
    ] = None,
    data_dir: flags.DataDir = None,
    offline: flags.Offline = False,
    out: Annotated[Path, option("The results folder (default results).", metavar="DIR")] = Path("results"),
    style: flags.Format = "table",
    dry_run: Annotated[
        bool, option("List the runs and estimate their time; train nothing.", "--dry-run")
    ] = False,
) -> None:
    """Train methods over several seeds, and print their table."""
    settings = flags.given(**{key: value for key, value in locals().items() if key not in _NOT_SETTINGS})
    style = flags.choose_format(style)

    from svdcl.cli.progress import describe_protocol, list_runs, progress_bar
    from svdcl.errors import log
    from svdcl.experiment.plan import Request, make_plan
    from svdcl.experiment.runner import Resources, Runner
    from svdcl.report.comparison import CompareOptions, compare
    from svdcl.report.layout import render_comparison

    axes = flags.given(dataset=dataset, split=split, method=method, model=model)
    plan = make_plan(Request(config, axes, settings, plugins or (), data_dir, offline))
    runner = Runner(plan, out, Resources(device, jobs, scheduler))
    log.info("%s", describe_protocol(runner))
    if dry_run:
        print(list_runs(runner, style))
        return
    try:
        with progress_bar(runner.jobs) as report:
            results = runner.run(report)
    except KeyboardInterrupt:
        log.warning("interrupted; the same command will finish the work")
        raise typer.Exit(130) from None
    print(render_comparison(compare(results, CompareOptions()), style, details=not config))
    if any(record.error for record in results.records):
        raise typer.Exit(1)
