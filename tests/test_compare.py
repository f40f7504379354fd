"""Metrics, statistics, tables and the gate, on records made by hand."""

import csv
import io
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from svdcl import records
from svdcl.report.metrics import METRICS
from svdcl.report.significance import holm, p_value

GOOD, BAD, CLOSE = [0.90, 0.91, 0.905], [0.70, 0.71, 0.705], [0.89, 0.91, 0.90]
AWKWARD = "=a_b%c&d#e$f|g[red]h*{i}~^\\é β 猫"


def write(method, values, folder="results", size=1000, data="d", code="c", **settings):
    """One-task records with these accuracies; None is a failed run."""
    base = {
        "dataset": "mnist",
        "split": "rotation",
        "model": "mlp",
        "rule": method.partition(":")[0],
        "tasks": 1,
    }
    for seed, value in enumerate(values):
        outcome = {"error": "diverged"} if value is None else {"accuracy_matrix": [[value]], "curve": [value]}
        record = records.Record(
            format_version=1,
            method=method,
            config=base | settings,
            seed=seed,
            data_fingerprint=data,
            code_fingerprint=code,
            versions={},
            device="cpu",
            finished=datetime.now(UTC),
            bytes_per_task=size,
            bytes_total=size,
            seconds=records.Seconds(training=value or 0),
            **outcome,
        )
        records.write(Path(folder) / f"{record.cell}-{code}-{seed}.json", record)


def cells(svdcl, *flags):
    return {cell["label"]: cell for cell in svdcl("compare", "--format", "json", *flags).json()}


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[0.9]], (0.9, 0.9, None, None, None)),
        ([[0.6], [0.8, 0.9]], (0.725, 0.85, -0.2, 0.2, 0.3)),
        ([[0.8], [0.9, 0.7], [0.5, 0.6, 1.0]], (2.3 / 3, 0.7, 0.25, -0.2, 0.2)),
    ],
)
def test_metrics_by_hand(matrix, expected):
    outcome = records.Outcome(
        accuracy_matrix=matrix,
        curve=[np.mean(row) for row in matrix],
        accuracy_untrained=[0.1, 0.1, 0.2][: len(matrix)],
        accuracy_before=[0.1, 0.4, 0.3][: len(matrix)],
    )
    names = ("mean-accuracy", "final-accuracy", "forgetting", "backward-transfer", "forward-transfer")
    assert tuple(METRICS[name].of(outcome) for name in names) == pytest.approx(expected)


def test_p_values_match_scipy():
    random = np.random.default_rng(0)
    for _ in range(100):
        a, b = (
            random.normal(random.normal(), random.uniform(0.1, 2), random.integers(2, 9)) for _ in range(2)
        )
        scores, common = (dict(enumerate(a)), dict(enumerate(b))), min(len(a), len(b))
        assert p_value(*scores) == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
        assert p_value(*scores, paired=True) == pytest.approx(stats.ttest_rel(a[:common], b[:common]).pvalue)


def test_too_little_data_and_holm():
    same = {0: 0.1, 1: 0.1, 2: 0.1}
    assert (p_value(same, same), p_value(same, {0: 0.2, 1: 0.2}), p_value(same, {0: 0.2})) == (1, 0, None)
    assert holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


def test_the_best_and_its_ties_are_bold(svdcl):
    for method, values in (("good", GOOD), ("close", CLOSE), ("bad", BAD), ("lone", [0.8])):
        write(method, values)
    table = cells(svdcl)
    assert {name for name, cell in table.items() if cell["bold"]} == {"good", "close"}
    assert table["bad"]["compared_with"] == "good" and table["bad"]["std"] == pytest.approx(0.005)
    assert table["lone"]["std"] is table["lone"]["p_value"] is None
    assert not cells(svdcl, "--alpha", 0.9)["close"]["bold"]
    assert [name for name, cell in cells(svdcl, "--metric", "seconds").items() if cell["bold"]] == ["bad"]
    assert cells(svdcl, "--against", "BAD")["close"]["compared_with"] == "bad"
    assert cells(svdcl, "--holm")["bad"]["p_value"] == pytest.approx(2 * table["bad"]["p_value"])
    caption = svdcl("compare", "--format", "markdown", "--paired", "--holm").out
    assert (
        "1 to 3 seeds" in caption and "paired t-test with Holm" in caption and "**0.905 ± 0.005**" in caption
    )


def test_unlike_runs_are_told_apart_and_copies_count_once(svdcl):
    write("er", GOOD, lr=0.1)
    write("er", BAD, lr=0.3)
    write("er", BAD, lr=0.3, train_size=50)
    write("er", GOOD, lr=0.1, data="other")
    shutil.copytree("results", "results/copy")
    table = svdcl("compare", "--format", "json").json()
    assert [(cell["dataset"], cell["label"], cell["seeds"]) for cell in table] == [
        ("mnist (d)", "er (lr=0.1)", [0, 1, 2]),
        ("mnist (d)", "er (lr=0.3, train-size=50)", [0, 1, 2]),
        ("mnist (d)", "er (lr=0.3)", [0, 1, 2]),
        ("mnist (other)", "er (lr=0.1)", [0, 1, 2]),
    ]


def test_runs_of_older_code_are_not_pooled_with_new_ones(svdcl):
    write("er", BAD, code="old")
    write("er", GOOD[:2], code="new")
    result = svdcl("compare", "--format", "json")
    assert result.json()[0]["values"] == GOOD[:2] and "older training code" in result.err


def test_bad_files_are_named_and_the_rest_is_read(svdcl):
    write("er", [0.9, None, 0.8])
    whole = next(Path("results").iterdir()).read_text()
    bad = {
        "cut.json": whole[:50],
        "foreign.json": "[1]",
        "future.json": whole.replace('version":1', 'version":9'),
    }
    for name, text in (bad | {"broken.jsonl.gz": "no"}).items():
        Path("results", name).write_text(text)
    result = svdcl("compare")
    assert all(name in result.err for name in [*bad, "broken"]) and "format version 9" in result.err
    assert "0.850 ± 0.071 [no seed 1]" in result.out


def test_users_text_stays_text(svdcl):
    write(AWKWARD, GOOD)
    write("[plain]", BAD)
    assert AWKWARD in svdcl("compare", "--plot", "curves.png", "--frontier", "bytes.svg").out
    assert Image.open("curves.png").width > 500 and "mathdefault" not in Path("bytes.svg").read_text()
    assert r"f\|g\[red\]h\*" in svdcl("compare", "--format", "markdown").out
    assert r"a\_b\%c\&d\#e\$f" in svdcl("compare", "--format", "latex").out
    rows = list(csv.DictReader(io.StringIO(svdcl("compare", "--format", "csv").out)))
    assert rows[0]["method"] == "'" + AWKWARD and float(rows[0]["mean"]) == pytest.approx(0.905)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("datasets", [["mnist"], ["mnist", AWKWARD]])
def test_latex_compiles(svdcl, datasets):
    for dataset in datasets:
        for method, values in ((AWKWARD, GOOD), ("[first]", BAD), ("*star", [0.5, None])):
            write(method, values, dataset=dataset, data=dataset)
    table = svdcl("compare", "--format", "latex", "--against", "[first]").out
    Path("t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout


def test_best_picks_on_held_out_data_only(svdcl):
    write("er", [0.99] * 3, lr=0.5)
    assert "never tunes on the test set" in svdcl("compare", "--best", status=2).err
    for lr, values in ((0.1, BAD), (0.2, GOOD), (0.3, [0.95, None, 0.95])):
        write("er", values, lr=lr, validation=0.1)
    write("agem", BAD, lr=0.1, validation=0.1)
    assert [cell["settings"]["lr"] for cell in cells(svdcl, "--best").values()] == [0.1, 0.2]


def test_published_figures_are_matched_by_settings_and_a_bundle_reads_like_its_folder(svdcl):
    write("agem:buffer=matched", GOOD, memory="raw", buffer=51)
    write("agem:buffer=52", GOOD, memory="raw", buffer=52)
    table = cells(svdcl, "--published", "--pack", "all.jsonl.gz")
    assert table["agem:buffer=matched"]["difference"] == pytest.approx(0.905 - 0.807)
    assert "published" not in table["agem:buffer=52"]
    assert cells(svdcl, "all.jsonl.gz", "--published") == table


@pytest.mark.parametrize(
    ("old", "new", "changes", "flags", "verdict"),
    [
        (GOOD, CLOSE, {"code": "changed"}, [], "ok"),
        (BAD, GOOD, {"size": 1050}, [], "ok"),
        (GOOD, BAD, {}, [], "worse"),
        (GOOD, BAD, {}, ["--tolerance", 0.3], "ok"),
        (GOOD, [0.5, 0.95, 0.9], {}, [], "ok"),
        ([0.9], [0.88], {}, [], "worse"),
        ([0.9], [0.89], {}, [], "ok"),
        (BAD, GOOD, {}, ["--metric", "seconds"], "worse"),
        (GOOD, GOOD, {"size": 1051}, [], "more bytes"),
        (GOOD, GOOD, {"lr": 1}, [], "missing"),
        (GOOD, GOOD, {"data": "other"}, [], "missing"),
        (GOOD, [0.9, None, 0.9], {}, [], "failed"),
    ],
)
def test_the_gate(svdcl, old, new, changes, flags, verdict):
    write("er", old, "old")
    write("er", new, "new", **changes)
    write("extra", BAD, "new")
    summary = svdcl("compare", "new", "--baseline", "old", *flags, status=int(verdict != "ok")).out
    assert summary.startswith("| Data") and verdict in summary.splitlines()[2]
