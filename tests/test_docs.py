import re
import shlex
import shutil
from pathlib import Path

import pytest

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
