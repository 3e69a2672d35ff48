"""One's own pairs and groups, comparisons, and where results say that they came from."""

import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from seeding import SEED
from sklearn.metrics import roc_auc_score

import prn_keras
from data_tools.faces.finder import Finder
from data_tools.protocols.groups import read_groups
from prn_keras.runs.folder import finished_run

PATHS = [
    f"{person}/{n}.jpg"
    for person in ["=1+1", "<b>Ann Lee", *(f"p{n}" for n in range(10, 28))]
    for n in range(5)
]
LABELS = np.arange(100) // 5


@pytest.fixture
def people(tmp_path):
    """A folder of empty files, and two models' embeddings of them."""
    for path in PATHS:
        (tmp_path / "people" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "people" / path).touch()
    rng = np.random.default_rng(SEED)
    rows = rng.normal(size=(20, 8))[LABELS] + 0.6 * rng.normal(size=(100, 8))
    for name, each in (("good", rows), ("bad", rows + rng.normal(size=rows.shape))):
        np.savez(tmp_path / f"{name}.npz", paths=PATHS, embeddings=each)
    return 2 * squareform(pdist(rows, "cosine"))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("words", [("0", "1"), ("FALSE", "TRUE"), ("no", "Yes")])
def test_own_pairs_as_spreadsheets_save_them(people, tmp_path, separator, words):
    i, j = np.array([(a, b) for a, b in itertools.combinations(range(100), 2) if b - a < 7]).T
    same = LABELS[i] == LABELS[j]
    table = pd.DataFrame(
        {
            "Same": np.array(words)[same * 1],
            "note": "",
            "Second": np.array(PATHS)[j],
            "First": np.array(PATHS)[i],
        }
    )
    (tmp_path / "pairs.csv").write_text(
        "My pairs\r\n\r\n" + table.to_csv(sep=separator, index=False)
    )
    metrics = prn_keras.evaluate("pairs", tmp_path / "pairs.csv", embeddings=tmp_path / "good.npz")
    assert (metrics["pairs"], "accuracy" in metrics) == (len(i), False)
    assert metrics["auc"] == pytest.approx(roc_auc_score(same, -people[i, j]))


def test_own_pairs_with_folds_from_a_model(runs, fisherfaces, photos, tmp_path, refused):
    file = tmp_path / "pairs.csv"
    file.write_text(
        "first,second,same,fold\n"
        + "".join(
            f"s1/1.pgm,s{p}/{n}.pgm,{p == 1},{'ab'[n % 2]}\n" for p in (1, 2) for n in (3, 4, 5)
        )
    )
    assert prn_keras.evaluate("pairs", file, photos=photos, model=fisherfaces)["accuracy"] == 1
    assert "a photo is missing" in refused("evaluate", "pairs", file, "--model", runs / "A")
    for line, message in (
        ("s1/3.pgm,s1/1.pgm,no,a", "both same and different"),
        ("a,b,maybe,a", "same cannot be 'maybe'"),
    ):
        (tmp_path / "bad.csv").write_text(file.read_text() + line)
        assert message in refused("evaluate", "pairs", tmp_path / "bad.csv", "--model", runs / "A")


@pytest.mark.parametrize("key", ["path", "Person"])
def test_groups_against_brute_force(people, tmp_path, key):
    site = np.where(LABELS < 17, "North Side", "south")
    names = PATHS if key == "path" else [path.split("/")[0].upper() for path in PATHS]
    pd.DataFrame({"site": site, key: names, "empty": ""}).drop_duplicates().to_csv(
        tmp_path / "g.csv", sep=";", index=False
    )
    metrics = prn_keras.evaluate(
        "folder", tmp_path / "people", embeddings=tmp_path / "good.npz", groups=tmp_path / "g.csv"
    )
    i, j = np.triu_indices(100, 1)
    same, accepted = LABELS[i] == LABELS[j], people[i, j] <= metrics["group_threshold"] + 1e-9
    assert 0.008 < accepted[~same].mean() <= 0.01
    assert set(metrics["by_group"]["site"]) == set(site)
    for name, found in metrics["by_group"]["site"].items():
        inside = (site[i] == name) & (site[j] == name)
        assert found["auc"] == pytest.approx(roc_auc_score(same[inside], -people[i, j][inside]))
        assert found["false_accepts"] == np.sum(inside & accepted & ~same)
        assert found["false_rejects"] == np.sum(inside & ~accepted & same)
        assert found["too_small"] == (name == "south")
    assert "too small to judge" in prn_keras.figures_table(metrics)


def test_spellings_of_a_group_are_one_group(tmp_path):
    (tmp_path / "g.csv").write_text("person,site\na,Lom\u00e9\nb,LOME\u0301\n", encoding="utf-8")
    groups = read_groups(tmp_path / "g.csv", ["a/1.jpg", "b/1.jpg"], ["a", "b"])
    assert {name: list(photos) for name, photos in groups["site"].items()} == {"Lomé": [0, 1]}


@pytest.mark.parametrize(
    ("row", "cause"), [("a,b,1,", "fold is empty"), ("a,b,2,1", "same cannot")]
)
def test_a_table_in_which_no_row_fits_names_the_cell(tmp_path, refused, row, cause):
    (tmp_path / "p.csv").write_text(f"first,second,same,fold\n{row}\n")
    assert f"line 2: {cause}" in refused("evaluate", "pairs", tmp_path / "p.csv", "--model", "m")


def test_compare(people, tmp_path, prn, refused, page):
    folders = [tmp_path / name for name in ("=good", "<i>50%_$^$")]
    good, bad = (
        prn_keras.evaluate(
            "folder", tmp_path / "people", embeddings=tmp_path / f"{name}.npz", out=out
        )
        for name, out in zip(("good", "bad"), folders, strict=True)
    )
    errors = page(folders[0] / "errors.html")
    nearest = np.unravel_index(
        np.where(LABELS[:, None] != LABELS, people, 9).argmin(), people.shape
    )
    assert [text for text in errors.texts if text in PATHS][:2] == [PATHS[n] for n in nearest]

    (eer,) = [
        d
        for d in json.loads(prn("compare", *folders, "--json").out)["differences"]
        if d["figure"] == "eer"
    ]
    assert (eer["name"], eer["against"]) == (folders[1].name, "=good")
    assert eer["difference"] == pytest.approx(bad["eer"] - good["eer"])
    assert 0 < eer["low"] < eer["difference"] < eer["high"]
    for ending in ("html", "pdf", "csv", "tex"):
        assert prn("compare", *folders, "--out", tmp_path / f"c.{ending}").status == 0
    # The printed table has its longer side down the page.
    many = [shutil.copytree(folders[n % 2], tmp_path / f"row{n}") for n in range(6)]
    assert "\nEER " in prn("compare", *folders).out
    assert "\nrow5 − row0 " in prn("compare", *many).out
    assert not (errors.tags | page(tmp_path / "c.html").tags) & {"b", "i"}
    assert pd.read_csv(tmp_path / "c.csv").name[0] == "'=good"
    assert r"\textless{}i\textgreater{}50\%\_\$" in (tmp_path / "c.tex").read_text()

    (tmp_path / "people" / PATHS[-1]).unlink()
    prn_keras.evaluate(
        "folder", tmp_path / "people", embeddings=tmp_path / "bad.npz", out=folders[1]
    )
    assert "was scored on other pairs" in prn("compare", *folders).err
    assert "not a run, or a folder that" in refused("compare", tmp_path)


def test_too_many_scores_are_left_out_with_a_note(people, tmp_path, prn, monkeypatch):
    for module in ("workflows.evaluate", "toolkit.reporting.evaluation_writing"):
        monkeypatch.setattr(f"prn_keras.{module}.MAX_SCORES", 99)
    outcome = prn(
        "evaluate",
        "folder",
        tmp_path / "people",
        "--embeddings",
        tmp_path / "good.npz",
        "--out",
        tmp_path / "out",
    )
    assert "4,950 pairs are over the limit of 99" in outcome.err
    assert {file.name for file in tmp_path.glob("out/*.[cj]*")} == {"figures.json"}


def test_plots_inside_the_data_are_not_faces(people, tmp_path):
    job = {"embeddings": tmp_path / "good.npz", "out": tmp_path / "people/p10"}
    assert [prn_keras.evaluate("folder", tmp_path / "people", **job)["pairs"] for _ in "ab"] == [
        4950
    ] * 2


def test_results_know_their_model_and_data(runs, photos, tmp_path, prn, refused, page):
    a = shutil.copytree(
        runs / "A", tmp_path / "[2025] faces/A", ignore=shutil.ignore_patterns("evaluations")
    )
    for site, sources in (("north", "123456"), ("south", "654321")):
        for name, source in zip(("S1", *"VWXYZ"), sources, strict=True):
            shutil.copytree(
                photos / f"s{source}",
                tmp_path / site / "test" / name,
                ignore=shutil.ignore_patterns("[3-9].pgm"),
            )
    north, south = (
        prn_keras.evaluate("folder", tmp_path / s / "test", model=a, out=tmp_path / s / "out")
        for s in ("north", "south")
    )
    other = prn(
        "evaluate",
        "folder",
        tmp_path / "north/test",
        "--model",
        runs / "B",
        "--out",
        a / "vs_B",
        "--json",
    )
    assert "trained on 1 of these people" in other.err
    assert north["seen_people"] == 1
    assert (
        north["model"] == finished_run(runs / "A")["fingerprint"] != json.loads(other.out)["model"]
    )

    prn_keras.write_report([a], tmp_path / "r.html")
    texts = page(tmp_path / "r.html").texts
    assert sum(text.startswith("test") for text in texts) == 2
    assert [texts[n + 1] for n, text in enumerate(texts) if text == "Pairs"] == ["153"] * 2
    aucs = {texts[n + 1] for n, text in enumerate(texts) if text == "AUC"}
    assert aucs >= {f"{metrics['auc']:.5f}" for metrics in (north, south)}
    assert "other photos" in refused("compare", tmp_path / "north/out", tmp_path / "south/out")
    assert "--model is given twice" in refused(
        "evaluate", "folder", photos, "--model", a, "--model", runs / "B"
    )


def test_a_prepared_set_scores_as_its_photos_do(runs, photos, prepared, monkeypatch):
    expected = prn_keras.evaluate("folder", photos, model=runs / "B")
    monkeypatch.delattr(Finder, "main_faces")
    found = prn_keras.evaluate("folder", prepared, model=runs / "B")
    assert found["auc"] == pytest.approx(expected["auc"], abs=1e-3)
    assert found["photos_digest"] == expected["photos_digest"]
    assert prn_keras.embed(runs / "B", prepared).paths[:2] == ["s1/1.pgm", "s1/10.pgm"]
