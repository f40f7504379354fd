"""`svdcl run` and its suites, from the command line and from Python."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import SMALL_FLAGS, blobs, make_plan

import svdcl as api
from svdcl import records
from svdcl.engine import trainer
from svdcl.learners.gradient.rules.agem import AGem
from svdcl.plan.plan import Request


def run(svdcl, *flags, **options):
    return svdcl("run", *SMALL_FLAGS, "--format", "json", *flags, **options)


def configs(text=None, name="suite.yaml", axes=(), **settings):
    if text:
        Path(name).write_bytes(text.encode())
    return [cell.config for cell in make_plan(Request(name, dict(axes), settings)).cells]


def test_a_run_prints_its_protocol_and_table_and_is_not_done_twice(svdcl):
    first = run(
        svdcl, "--method", "A-GEM-SVD", "--method", "er:buffer=matched", "--seeds", 2, "--first-seed", 3
    )
    assert "(Domain-IL)" in first.err and "5,000 training" in first.err and "4 runs to do" in first.err
    assert [(c["method"], c["seeds"], c["bytes_per_task"]) for c in first.json()] == [
        ("A-GEM-SVD", [3, 4], 158_000),
        ("er:buffer=matched", [3, 4], 40_035),
    ]
    record = json.loads(next(Path("results").glob("*er-raw*/seed-3.json")).read_text())
    assert record["format_version"] == 1 and record["config"]["buffer"] == 51
    assert len(record["accuracy_untrained"]) == len(record["accuracy_before"]) == len(record["curve"]) == 2
    shutil.move("results", "moved/deep")
    again = run(svdcl, "--method", "er:buffer=51", "--seeds", 3, "--first-seed", 3, "--out", "moved")
    assert "1 runs to do, 2 already done" in again.err
    assert (
        again.json()[0]["method"] == "er:buffer=51"
        and again.json()[0]["values"][:2] == first.json()[1]["values"]
    )


def test_a_failure_never_replaces_a_finished_result(svdcl, monkeypatch):
    run(svdcl, "--seeds", 1)
    monkeypatch.setattr(trainer, "REVISION", 99)
    with monkeypatch.context() as patch:
        patch.setattr(AGem, "step", lambda *_: 1 / 0)
        run(svdcl, "--seeds", 1, status=1)
    assert sorted(bool(record.error) for record in records.read(Path("results")).records) == [False, True]
    run(svdcl, "--seeds", 1)
    assert [record.error for record in records.read(Path("results")).records] == [None, None]


def test_changed_settings_data_or_code_make_new_runs(svdcl, monkeypatch):
    x, y = blobs()
    np.savez("own.npz", x=x, y=y)
    flags = ["--dataset", "own.npz", "--seeds", 1]
    run(svdcl, *flags)
    assert "0 runs to do" in run(svdcl, *flags).err
    assert "1 runs to do" in run(svdcl, *flags, "--rank", 2).err
    np.savez("own.npz", x=x[::-1], y=y[::-1])
    assert "1 runs to do" in run(svdcl, *flags).err
    monkeypatch.setattr(trainer, "REVISION", 99)
    assert "made by other training code" in run(svdcl, *flags).err


@pytest.mark.parametrize("method", ["er:lr=1e12", "gem:lr=1e12", "er:lr=1e12,tricks=lars,buffer-total=20"])
def test_a_diverged_run_fails_alone(svdcl, method):
    result = run(svdcl, "--method", method, "--method", "sgd", "--seeds", 1, status=1)
    assert [(cell["seeds"], cell["missing_seeds"]) for cell in result.json()] == [([], [0]), ([0], [])]
    assert "diverged" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method agem-svdd", "did you mean 'agem-svd'"),
        ("--dataset mnsit", "did you mean 'mnist'"),
        ("--dataset absent.npz", "does not exist"),
        ("--method er:bufer=5", "did you mean 'buffer'"),
        ("--method er:buffer=0", "bad buffer"),
        ("--method er:buffer", "name=value"),
        ("--method er-svd:buffer=5", "no meaning"),
        ("--method er --rank 3", "--rank applies to none"),
        ("--method sgd --replay-size 3", "--replay-size applies to none"),
        ("--method er --buffer 5 --budget 8KB", "--budget applies to none"),
        ("--model cnn --hidden 5", "--hidden applies to none"),
        ("--split class --angles 0,5", "--angles applies to none"),
        ("--split class-il --method er --buffer 5", "buffer-total"),
        ("--method er-compact --budget 20", "smallest that works is 149"),
        ("--method er-compact --budget lots", "not a size"),
        ("--method sgd-svd", "replays nothing"),
        ("--method derpp-svd", "needs a raw buffer"),
        ("--split class-il --method er-ace-svd", "must hold the current task"),
        ("--method er-ace --batch-size 1", "must hold the current task"),
        ("--split class-il --method gdumb --buffer-total 9", "at least 10, one example for each class"),
        ("--split class-il --method icarl --budget-total 7000", "smallest that works is 7850"),
        ("--method icarl", "needs --split class-il"),
        ("--method er-tricks", "needs --split class-il"),
        ("--method er:tricks=iba", "--augment"),
        ("--split class-il --method agem:tricks=lars", "no reservoir"),
        ("--split class-il --method icarl:tricks=bic", "nearest exemplar mean"),
        ("--split domains", "has no domains"),
        ("--device cuda:99", "not present"),
        ("--device abacus", "unknown device"),
        ("--lr nan", "bad lr"),
        ("--seeds 0", "bad seeds"),
        ("--seeds 99999 --lr 1 --lr 2", "the limit is"),
        ("--tasks 5000", "bad tasks"),
        ("--validation 1", "bad validation"),
        ("--config lamers-tabel1", "did you mean 'lamers-table1'"),
    ],
)
def test_bad_input_is_refused_before_training(svdcl, flags, message):
    result = svdcl("run", *flags.split(), status=2)
    assert message in result.err and not result.out and not Path("results").exists()


def test_each_flag_goes_to_the_methods_that_take_it():
    methods = [
        "er",
        "er-compact",
        "er-ace-svd:hidden=9,8,rank=2",
        "agem:budget=1570",
        "er:buffer=matched-bytes",
    ]
    found = configs(name=None, axes={"method": methods}, buffer=7, budget="3KiB", rank=1)
    sizes = [{key: c[key] for key in ("buffer", "budget", "rank") if key in c} for c in found]
    assert sizes == [
        {"buffer": 7},
        {"budget": 3072},
        {"rank": 2},
        {"buffer": 2, "budget": 1570},
        {"buffer": 40},
    ]
    assert (found[2]["rule"], found[2]["hidden"]) == ("er-ace", [9, 8])


SUITE = """\
datasets: FashionMini
split: [rotation, class]
seeds: 2
lr: [1e-3, 0.1]
batch_size: 020
hidden: [8, 8]
method:
  - {method: sgd, label: "Lower bound", reference: yes, lr: 0.05}
  - {method: "er:buffer=matched", group: ER}
  - {method: "er-svd8:budget=50", group: ER, only: {split: class}}
cells:
  - where: {split: class, method: er}
    set: {lr: 0.3}
"""


@pytest.mark.parametrize(
    "text", [SUITE, "\ufeff" + SUITE.replace("\n", "\r\n"), SUITE.replace(": ", ":\xa0")]
)
def test_a_suite_expands_its_grid(text):
    found = configs(text)
    assert [(c["split"], c["lr"], c.get("buffer")) for c in found] == [
        ("rotation", 0.05, None),
        ("rotation", 0.001, 51),
        ("rotation", 0.1, 51),
        ("class", 0.05, None),
        ("class", 0.3, 11),
    ]
    assert {(c["batch_size"], *c["hidden"]) for c in found} == {(20, 8, 8)}
    assert [(c["lr"], c["buffer"]) for c in configs(axes={"split": ["class"], "method": ["er"]}, lr=0.2)] == [
        (0.2, 11)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mehtod: er", "did you mean 'method'"),
        ("lr: 0.1\nLR: 0.2", "line 2 repeats"),
        ("method:\n  - er: buffer=5", "no space"),
        ("epochs: yes", "bad epochs"),
        ("lr: []", "lists no values"),
        ("method: [er", "line 1"),
        ("- er", "must be a mapping"),
        ("lr: !!python/object/apply:os.getpid []", "lists no values"),
    ],
)
def test_a_bad_suite_is_refused_by_cause(text, message):
    with pytest.raises(api.InputError, match=message):
        configs(text)


def test_a_suites_layout_survives_being_run_in_parts(svdcl):
    Path("mine.yaml").write_text(SUITE)
    assert "stays empty" in run(svdcl, "--config", "mine.yaml", "--split", "class").err
    part = svdcl("compare", "--format", "json").json()
    assert [bool(cell["values"]) for cell in part] == [False, False, True, True, False]
    plan = run(svdcl, "--config", "mine.yaml", "--dry-run").json()
    assert [cell["done"] for cell in plan["cells"]] == [[], [], [], [0, 1], [0, 1]] and plan[
        "estimated_seconds"
    ] > 0
    assert len(records.read(Path("results")).records) == 4
    run(svdcl, "--config", "mine.yaml", "--split", "rotation")
    whole = svdcl("compare", "--format", "json").json()
    assert [bool(cell["values"]) for cell in whole] == [True] * 5 + [False]
    assert whole[0]["label"] == "Lower bound (lr=0.05)"
    assert not whole[0]["bold"] and whole[0]["compared_with"] is None


def test_a_suite_whose_rows_are_for_other_data_is_refused():
    with pytest.raises(api.InputError, match="no row"):
        configs(name="buzzega-ablation", axes={"dataset": ["fashion-mini"]})


def test_the_papers_matched_sizes_are_computed():
    x, y = blobs(100, (32, 32), 10)
    np.savez("colour.npz", x=np.repeat(x[..., None], 3, 3), y=y)
    for name, dataset, sizes in (
        ("lamers-table1", "fashion-mini", {51, 11, 201, 40}),
        ("lamers-table4", "colour.npz", {822, 165}),
    ):
        assert {c.get("buffer") for c in configs(name=name, axes={"dataset": [dataset]})} == sizes | {
            None,
            1000,
        }


def test_python_gives_the_commands_table(svdcl):
    table = api.run(
        method=["sgd", "er"], tasks=2, train_size=150, test_size=100, seeds=2, jobs=1, device="cpu"
    )
    same = run(svdcl, "--method", "sgd", "--method", "er", "--seeds", 2, "--out", "other").json()
    assert table["values"].tolist() == [cell["values"] for cell in same]
    assert set(api.compare("results", metric="forgetting")["metric"]) == {"forgetting"}


def test_class_il_reports_task_il_from_the_same_run(svdcl):
    (cell,) = run(
        svdcl, "--split", "class-il", "--method", "sgd", "--seeds", 1, "--lr", 0.05, "--epochs", 3
    ).json()
    (task_il,) = svdcl("compare", "--metric", "task-il-accuracy", "--format", "json").json()
    assert cell["metric"] == "final-accuracy" and task_il["mean"] > cell["mean"] + 0.1


def test_the_gate_passes_other_seeds_and_catches_a_broken_projection(svdcl, monkeypatch):
    flags = [
        "--angles",
        "0,90,180",
        "--train-size",
        1500,
        "--hidden",
        32,
        "--lr",
        0.02,
        "--jobs",
        1,
        "--device",
        "cpu",
    ]
    svdcl("run", *flags, "--out", "old")
    svdcl("run", *flags, "--out", "same", "--first-seed", 5)
    assert "Passed" in svdcl("compare", "same", "--baseline", "old").out

    def project_the_wrong_way(self, net, batch, replay):
        gradient, *references = net.gradients(batch, *replay)
        for reference in references:
            gradient += reference * (gradient.dot(reference).clamp(max=0) / reference.dot(reference))
        net.descend(gradient)

    monkeypatch.setattr(AGem, "step", project_the_wrong_way)
    svdcl("run", *flags, "--out", "broken")
    assert "**worse**" in svdcl("compare", "broken", "--baseline", "old", status=1).out


def test_list_names_everything(svdcl):
    listed = svdcl("list").out
    assert all(
        re.search(rf"\s{name}\s", listed) for name in ("cifar100", "derpp", "webp", "mixer", "frontier")
    )
