"""The manual's commands run, its links hold, and it states the limits and settings that the code has."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import blobs
from miniatures import shrink_backbones, shrink_data
from PIL import Image

import svdcl as api
from svdcl import limits, records
from svdcl.settings.declared import TOPICS
from svdcl.settings.options import flag

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def follow(page, svdcl, small):
    """Run a page's svdcl commands, each `run` with the `small` flags. Returns what each printed."""
    text = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", "")
    printed = []
    for line in re.findall(r"(?:^|\$ |&& )svdcl ((?:(?!&&).)*)", text, re.M):
        command, _, target = line.partition(" > ")
        words = shlex.split(command, comments=True)
        if "lamers-table1" in words:  # test_suites runs it
            words.append("--dry-run")
        words += ["--width", 20] * ("ranpac" in words)
        printed.append(svdcl(*words, *small * (words[0] == "run")).out)
        if target:
            Path(target).write_text(printed[-1])
    return printed


PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# The paper's guide has a test of its own, and test_processes starts a cluster.
WITH_COMMANDS = [
    page
    for page in PAGES
    if re.search(r"^(\$ )?svdcl \w+.* --", page.read_text(), re.M) and page.stem not in ("paper", "clusters")
]


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.stem)
def test_a_pages_commands_run(page, svdcl, monkeypatch):
    shrink_data(monkeypatch, "mnist")
    if "timm:" in "".join(blocks(page, "sh")):
        shrink_backbones(monkeypatch)
    shutil.copytree(DOCS / "examples", ".", dirs_exist_ok=True)
    for number, (image, label) in enumerate(zip(*blobs(80, classes=4), strict=True)):
        for folder in (Path("photos", str(label)), Path("my-images", str(label))):
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{number}.png")
    Path("suite.yaml").write_text("method: er")
    Path("grid.yaml").write_text("{method: er, lr: [0.01, 0.1]}")
    small = ["--train-size", 40, "--test-size", 20, "--seeds", 2, "--jobs", 1, "--device", "cpu"]
    for out in {"compare": ["results"], "README": ["old", "new"]}.get(page.stem, ()):
        svdcl("run", "--split", "class-il", "--method", "er", "--method", "er-ace", "--out", out, *small)
    assert any(follow(page, svdcl, small))


def test_the_python_pages_programs_run():
    for program in blocks("reference/python.md", "python"):
        exec(program, scope := {})
    assert scope["replay"].tasks == 2 and len(records.read(Path("results")).records) == 4


def test_the_guide_goes_from_a_plugin_to_a_compiled_table_and_two_figures(svdcl):
    shutil.copytree(DOCS / "examples", ".", dirs_exist_ok=True)
    small = ["--dataset", "fashion-mini", "--train-size", 100, "--test-size", 50, "--hidden", 16, "--jobs", 1]
    follow("guides/paper.md", svdcl, small)
    final = records.read(Path("final.jsonl.gz")).records
    assert len(final) == 3 * 2 * 5 and len({str(record.task_classes) for record in final}) == 5
    assert all(
        text in Path("table.tex").read_text() for text in ("Ours", "1000", r"\label{tab:main}", "Class-IL")
    )
    assert all(Path(name).read_bytes().startswith(b"%PDF") for name in ("curves.pdf", "bytes.pdf"))
    if shutil.which("pdflatex"):
        Path("paper.tex").write_text(blocks("guides/paper.md", "latex")[0])
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, stdin=subprocess.DEVNULL
        )
        assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("file", "name"), [("lwf", "Lwf"), ("mir", "Mir"), ("learner", "Ridge"), ("memory", "ClassMeans")]
)
def test_each_example_keeps_the_contract(file, name):
    assert api.check(runpy.run_path(DOCS / "examples" / f"my_{file}.py")[name]) is None


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *ROOT.glob("tables/**/README.md")):
        for file, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text()):
            target = page.parent / (file or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {file}#{anchor}")
    assert not broken, "\n".join(broken)


def test_every_limit_and_setting_is_stated():
    stated, reference = (DOCS / "reference/limits.md").read_text(), (DOCS / "reference/run.md").read_text()
    assert all(
        f" {value:,} |" in stated for name, value in vars(limits).items() if name.isupper() and name != "SEED"
    )
    declared = {key for kinds in TOPICS.values() for kind in kinds for key in kind.model_fields}
    assert all(f"`--{flag(key)}" in reference for key in declared - {"split"})
