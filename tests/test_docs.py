import re
import shlex
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from seeding import SEED

import prn_keras
from prn_keras.cli.parser import build_parser
from prn_keras.workflows.inputs import as_run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["using.md", "workbench.md"])
def test_the_examples_on_the_demos_folder(name, runs, photos, prepared, tmp_path, monkeypatch, prn):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(runs, "prn-demo")
    shutil.copytree(prepared, "prn-demo/prepared")
    shutil.copytree(photos / "s1", "prn-demo/photos/train/s1")
    for n in range(1, 7):
        shutil.copytree(photos / f"s{n}", f"prn-demo/photos/unseen/s3{n}")
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / name).read_text(), re.S)
    assert {language for language, _ in blocks} in ({"sh"}, {"sh", "python"})
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            outcome = prn(*shlex.split(line)[1:])
            assert (outcome.status, bool(outcome.out)) == (0, True), outcome.err


def layout(text):
    """Without its spacing, and without its metrics, which differ from one CPU to another."""
    return " ".join(re.sub(r"[+−]?\d[\d.,]*", "#", text).split())


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(named, prn):
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
        if language == "python":
            exec(code, {})
            continue
        if language == "toml":
            Path("study.toml").write_text(code)
            continue
        assert code.startswith("$ prn ")
        for example in code.split("$ prn ")[1:]:
            command, shown = example.split("\n", 1)
            seeded = ["--set", f"seed={SEED}"] if command.startswith(("train", "study")) else []
            outcome = prn(*shlex.split(command), *seeded)
            assert outcome.status == 0, outcome.err
            pattern = ".*".join(re.escape(layout(part)) for part in shown.split("...\n"))
            assert re.fullmatch(pattern, layout(outcome.out)), outcome.out
    for file in re.findall(r"`([\w/]+\.(?:html|tex|pdf))`", page):
        assert Path(file).exists()
    table = pd.read_csv("results/small.csv").query("figure == 'tar_at_far_0.01'").set_index("name")
    assert table["against"].dropna().to_dict() == {"tuned": "pretrained", "B": "tuned", "five": "B"}
    assert table["difference"]["tuned"] > 0

    imported = as_run("mobilefacenet")  # for the training, just once, and still the same model
    assert prn_keras.Recognizer.load(imported).fingerprint == named.fingerprint
    assert (imported / "run.json").stat().st_mtime < Path("runs/tuned/run.json").stat().st_mtime


def test_every_command_in_the_docs_parses():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    scripts = "".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    commands = re.findall(r"^ *prn (.*)", scripts, re.M) + re.findall(r"^\$ prn (.*)", text, re.M)
    assert len(commands) > 40
    for command in commands:
        assert build_parser().parse_args(shlex.split(command, comments=True)).command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    for path, anchor in re.findall(r"\]\(([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/*.py"))
    for name in re.findall(r"`(test_\w+)`", page.read_text()):
        assert f"def {name}(" in tests


def test_the_inside_of_a_model(runs, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(runs, "runs")
    shutil.copytree(prepared, "prepared/train")
    (code,) = re.findall(
        r"```python\n([^`]*as_printed[^`]*)```", (ROOT / "docs/python.md").read_text()
    )
    exec(code, names := {})
    prn = names["c"].get_layer("prn")
    f = keras.Model(prn.get_layer("g").output, prn.outputs[0])
    np.testing.assert_allclose(f(np.sum(names["relations"], 1)), names["relational"], atol=1e-3)
