"""Figures for a paper: fonts, styles, legends and heat maps."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from made_records import BAD, GOOD, write
from safetensors.numpy import save_file

from svdcl import records
from svdcl.report import canvas, heatmaps, plots
from svdcl.report.comparison import CompareOptions, compare

RECORDS = Path(__file__).parents[1] / "tables/records"
SAVED = "seed-{}.task-1.predictions.safetensors"


def drawn(make, folder="results", **options):
    with canvas.styled():
        return make(compare(records.read(Path(folder)), CompareOptions(**options)))


def looks(figure):
    (legend,) = figure.legends
    entries = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {t.get_text().strip(): (h.get_color(), h.get_marker(), h.get_linestyle()) for t, h in entries}


def write_predictions(seed, classes, label, predicted, task_classes=()):
    fields = {"saved": [SAVED.format(seed)], "task_classes": task_classes}
    write("er", [0.5], first=seed, fields=fields, split="class-il", tasks=2)
    tensors = {"label": label, "predicted": predicted, "task": [0] * len(label)}
    arrays = {name: np.array(values, np.int32) for name, values in tensors.items()}
    save_file(arrays, f"results/{SAVED.format(seed)}", {"classes": json.dumps(classes)})


def test_a_pdf_has_no_type_3_font(svdcl):
    write("er", GOOD)
    svdcl("compare", "--plot", "a.pdf", "--matrix", "b.pdf")
    for content in (Path(name).read_bytes() for name in ("a.pdf", "b.pdf")):
        assert b"/Type3" not in content and b"/FontFile2" in content
    assert "delete it" in svdcl("compare", "--matrix", "a.pdf", status=2).err


def test_a_method_looks_the_same_in_every_figure_and_any_company():
    for method in ("agem", "er", "mine", "sgd", "yours"):
        write(method, GOOD)
    for method in ("sgd", "yours"):
        write(method, BAD, "few")
    every = looks(drawn(plots.curves_figure))
    assert len(set(every.values())) == 5 and looks(drawn(plots.frontier_figure)) == every
    assert looks(drawn(plots.frontier_figure, "few")).items() < every.items()


def test_a_frontier_joins_sizes_under_the_users_label():
    figure = drawn(plots.frontier_figure, RECORDS / "buzzega-fashion.jsonl.gz", percent=True)
    assert {"SGD", "Joint + ELrD", "A-GEM", "ER", "ER+T"} <= looks(figure).keys()
    (axes,) = figure.axes
    assert (axes.get_title(), axes.get_ylabel()) == ("Fashion-MNIST, Class-IL, MLP", "Final accuracy (%)")
    assert {len(bars.lines[0].get_xdata()) for bars in axes.containers} == {3}


def test_a_range_crops_the_axis_and_must_hold_a_point(svdcl):
    bundle = RECORDS / "buzzega-fashion.jsonl.gz"
    (axes,) = (figure := drawn(plots.frontier_figure, bundle, percent=True, y_range="70,90")).axes
    assert {"SGD [off the axis]", "A-GEM [off the axis]", "GEM", "Joint"} <= looks(figure).keys()
    assert axes.get_ylim() == (70, 90) and sum(not line.get_visible() for line in axes.lines) == 1  # SGD's
    for ends, message in (("70,90", "holds no point"), ("0.9,0.7", "lower end"), ("0.7", "lower end")):
        assert message in svdcl("compare", bundle, "--plot", "p.png", "--y-range", ends, status=2).err


def test_a_legend_of_twenty_rows_is_whole_and_covers_nothing():
    for number in range(20):
        write("er:" + "a-long-option=1," * 3, GOOD[:1], lr=number + 1)
    figure = drawn(plots.curves_figure)
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert len(set(looks(figure).values())) == 20 and not box.overlaps(figure.axes[0].get_tightbbox())
    assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
    assert figure.axes[0].bbox.height > 2 * figure.dpi


def test_the_matrix_is_the_mean_over_seeds():
    for seed, matrix in enumerate(([[1.0], [0.2, 0.8]], [[0.8], [0.4, 0.6]])):
        write("er", [0.5], first=seed, tasks=2, fields={"accuracy_matrix": matrix})
    shown = drawn(heatmaps.matrix_figure).axes[0].images[0].get_array()
    assert shown.filled(-1) == pytest.approx(np.array([[0.9, -1], [0.3, 0.7]]))


def test_confusions_are_pooled_by_class_name_in_the_order_learnt():
    order = [["dog"], ["cat"]]
    write_predictions(0, ["cat", "dog"], [0, 0, 1, 1], [0, 1, 1, 1], order)
    write_predictions(1, ["dog", "cat"], [1, 1, 0, 0], [0, 0, 0, 0], order)
    axes = drawn(heatmaps.confusion_figure).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["dog", "cat"]
    assert axes.images[0].get_array().tolist() == [[1, 0], [0.75, 0.25]]


def test_confusions_are_refused_without_whole_predictions(svdcl):
    def refusal(*paths):
        return svdcl("compare", *paths, "--plot", "p.png", "--confusion", "c.png", status=2).err

    write("er", GOOD, "bare")
    assert "--save predictions" in refusal("bare")
    write_predictions(0, ["cat", "dog"], [0, 1], [0, 2])
    svdcl("compare", "--pack", "b.jsonl.gz")
    assert "results folder" in refusal("b.jsonl.gz") and "damaged" in refusal()
    Path("results", SAVED.format(0)).write_text("cut")
    assert "damaged" in refusal()
    Path("results", SAVED.format(0)).unlink()
    assert "missing" in refusal() and not list(Path().glob("*.png"))


@pytest.mark.filterwarnings("error:Glyph")
def test_a_label_is_drawn_in_any_font_that_has_it(svdcl):
    write("er \N{SCRIPT SMALL G}", GOOD)  # in a font that comes with matplotlib, though not in its default
    assert "boxes" not in svdcl("compare", "--plot", "a.pdf").err
    fonts = set(re.findall(rb"/BaseFont /(?:\w+\+)?(\S+)", Path("a.pdf").read_bytes()))
    assert len(fonts) == 2 and b"LastResort" not in b"".join(fonts)
    write("agem \U0002fffd", GOOD)  # not assigned
    assert svdcl("compare", "--plot", "a.png").err.count("boxes") == 1
