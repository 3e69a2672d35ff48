import json
import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from comparison import build_sets, design, summary
from comparison.design import Row
from comparison.photo_sets import PhotoSets
from comparison.running import Study
from PIL import Image

import prn_keras
from data_tools import InputError
from data_tools.sources.orl import copy_orl

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_a_row_has_the_figures_that_evaluate_gives_on_the_photos(
    mobilefacenet, tmp_path, monkeypatch
):
    sets, work, results = tmp_path / "sets", tmp_path / "work", tmp_path / "results"
    copy_orl(range(1, 9), people := sets / "cross_pose")
    Image.new("L", (92, 112), 128).save(people / "s1/faceless.png")
    probes, gallery = sets / "occluded/masked", sets / "occluded/neutral"
    shutil.copytree(people, gallery, ignore=shutil.ignore_patterns("[1-4].pgm", "*.png"))
    shutil.copytree(people, probes, ignore=shutil.ignore_patterns("[5-9].pgm", "10.pgm"))
    columns, lfw = ("masked", "cross_pose"), tmp_path / "unread"
    monkeypatch.setitem(design.ROWS, "again", Row("Again", "pretrained", "A", columns=columns))
    Study(PhotoSets(sets, lfw, work), work, results).record("again", 0)

    figures = json.loads((results / "again-0.json").read_text())["figures"]
    eer = prn_keras.evaluate("folder", people, model="mobilefacenet")["eer"]
    search = prn_keras.evaluate("search", probes, gallery=gallery, model="mobilefacenet")
    assert figures["cross_pose"]["value"] == pytest.approx(eer, abs=1e-6)
    assert figures["masked"]["value"] == pytest.approx(search["tar_at_far"]["0.001"], abs=1e-6)
    assert figures["cross_pose"]["margin"] > figures["cross_pose"]["difference_margin"] == 0

    shutil.rmtree(work)
    Study(PhotoSets(sets, lfw, work), work, results).record("again", 0)
    assert not work.exists()


@pytest.mark.parametrize("side", [7, 9])
def test_the_dense_control_reads_the_maps_average(side):
    rng = np.random.default_rng(0)
    maps, landmarks = rng.random((2, side, side, 3), "float32"), rng.uniform(0, 140, (2, 68, 2))
    local, _ = prn_keras.RoIProjection(140, design.DENSE["region"])(maps, landmarks)
    np.testing.assert_allclose(local, maps.mean(axis=(1, 2))[:, None].repeat(68, 1), atol=1e-6)


def test_the_summary_averages_seeds_and_says_what_is_missing(tmp_path):
    for seed, (value, difference) in enumerate([(0.91, 0.01), (0.93, 0.03)]):
        figure = {"value": value, "difference": difference, "difference_margin": difference / 2}
        record = {"figures": dict.fromkeys(design.USUAL, figure)}
        (tmp_path / f"C-{seed}.json").write_text(json.dumps(record))
    tables = "".join(summary.tables(tmp_path))
    assert "| C | 2 | B | 92.00 (+2.00 ± 1.00) |" in tables
    assert "| ArcFace | 0 | CosFace | not run |" in tables


def test_the_docs_give_the_tables_of_the_results_files():
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    for table in summary.tables(ROOT / "experiments/results/study"):
        assert table in page


@pytest.mark.parametrize("row", ["A", "tuned-C", "adapted"])
def test_the_readme_repeats_the_studys_figures(row):
    files = (ROOT / "experiments/results/study").glob(f"{row}-?.json")
    seeds = [json.loads(file.read_bytes())["figures"] for file in files]
    lfw, eer = (
        np.mean([figures[column]["value"] for figures in seeds if column in figures])
        for column in ("lfw", "cross_pose")
    )
    assert f"| {lfw:.2%} | {eer:.2%} |" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_nobody_who_is_tested_is_trained_on(tmp_path):
    photos = [
        "lfw/George_W_Bush/1.jpg",
        "lfw/Ann_Lee/1.jpg",
        *(f"cfp/Data/Images/00{n}/frontal/01.jpg" for n in range(1, 5)),
        *(f"rof/neutral/{name}/1.jpg" for name in ("chris_patt", "ann_lee", "bo", "cy")),
        *(f"rof/masked/{name}_wearing_mask/1.jpg" for name in ("bo", "cy")),
        "rof/sunglasses/ann_lee_wearing_sunglasses/1.jpg",
    ]
    for photo in photos:
        (tmp_path / photo).parent.mkdir(parents=True)
        (tmp_path / photo).touch()
    names = b"Ann Lee\r\nZiyi Zhang\r\nChris Pratt\r\nDee\r\n\r\n"
    (tmp_path / "cfp/Data/list_name.txt").write_bytes(names)
    args = Namespace(**{name: tmp_path / name for name in ("lfw", "cfp", "rof", "out")})
    build_sets.main(args)
    assert sorted(p.relative_to(args.out).as_posix() for p in args.out.rglob("*.jpg")) == [
        "cross_pose/annlee/frontal_01.jpg",
        "occluded/masked/bo/bo_wearing_mask_1.jpg",
        "occluded/neutral/annlee/ann_lee_1.jpg",
        "occluded/neutral/bo/bo_1.jpg",
        "occluded/sunglasses/annlee/ann_lee_wearing_sunglasses_1.jpg",
        "train/chrispratt/chris_patt_1.jpg",
        "train/chrispratt/frontal_01.jpg",
        "train/cy/cy_1.jpg",
        "train/dee/frontal_01.jpg",
    ]
    with pytest.raises(InputError, match="is not LFW"):
        build_sets.main(Namespace(**vars(args) | {"lfw": args.rof, "out": tmp_path / "other"}))
