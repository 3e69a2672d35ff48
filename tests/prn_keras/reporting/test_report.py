import json
import shutil
from html.parser import HTMLParser

import pytest

import prn_keras


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_the_report(runs, photos, tmp_path, prn, refused):
    odd = shutil.copytree(runs / "B", tmp_path / "<b>&$x^$")
    (odd / "config.toml").write_text(
        (odd / "config.toml").read_text().replace("seed = 0", "seed = 77")
    )
    for person in ("s1", "s2"):
        shutil.copytree(photos / person, tmp_path / "<i>" / person)
    figures = prn_keras.evaluate("folder", tmp_path / "<i>", model=odd)
    assert prn("report", runs / "A", odd, runs / "C", "--out", tmp_path / "r.html").status == 0

    page = Page(tmp_path / "r.html")
    assert not page.tags & {"b", "i", "script"}
    assert len(page.links) == 1 + 5  # the icon, four stages, and PRN against PRN+
    assert all(link.startswith("data:") for link in page.links)
    accuracy = json.loads((runs / "C/run.json").read_text())["validation_accuracy"]["prn"]
    expected = {
        "<b>&$x^$",
        "folder (<i>)",
        f"{figures['auc']:.5f}",
        "PRN+",
        f"{accuracy:.1%}",
        "seed",
        "77",
    }
    assert expected <= set(page.texts)
    assert "batch_size" not in page.texts
    assert "not a run folder" in refused("report", photos, "--out", tmp_path / "r.html")
    assert "ends in .html" in refused("report", odd, "--out", odd / "metrics.csv")


@pytest.mark.parametrize(("model", "shown"), [("saved_model", True), ("other_export", False)])
def test_scores_of_the_runs_own_saved_model_are_shown(runs, photos, tmp_path, model, shown):
    run = shutil.copytree(runs / "A", tmp_path / "A")
    shutil.copytree(run / "saved_model", run / "other_export")
    for person in ("s1", "s2"):
        shutil.copytree(photos / person, tmp_path / "two" / person)
    prn_keras.evaluate("folder", tmp_path / "two", model=run / model)
    prn_keras.write_report([run], tmp_path / "r.html")
    assert ("folder (two)" in Page(tmp_path / "r.html").texts) == shown
