"""Jobs over all pairs show their progress, and those that would take over a day are refused."""

import re

import numpy as np
import pytest
from prn_keras.inference import workload

import data_tools
import prn_keras
from data_tools import InputError
from data_tools.photos.photo import Photo
from data_tools.protocols.folder import read_folder
from data_tools.protocols.kinds import AllPairs
from prn_keras.curation.audit import Audit
from prn_keras.curation.copies import find_copies
from prn_keras.curation.likeness import Likeness
from prn_keras.curation.linkage import link
from prn_keras.evaluation import breakdowns, verification
from prn_keras.evaluation.identification import Identification
from prn_keras.scores.distances import unit_rows

LABELS = np.arange(80) // 10
ROWS = unit_rows(np.random.default_rng(0).normal(size=(80, 128))).astype(np.float32)
FOLDER = AllPairs([Photo(str(n), None) for n in range(80)], 1.0, LABELS)


def by_group():
    groups = {"half": {"first": np.arange(40), "second": np.arange(40, 80)}}
    overall = verification.score_pairs(FOLDER, ROWS).curves["All pairs"]
    return breakdowns.score_by_group(FOLDER, ROWS, overall, groups, None)


def audit():
    return Audit(ROWS, LABELS, Likeness.of(ROWS, LABELS, None), np.zeros(80, bool)).suspects([])


JOBS = {
    "Scoring": lambda: verification.score_pairs(FOLDER, ROWS),
    "By pose": lambda: breakdowns.score_by_pose(FOLDER, ROWS, np.arange(80.0)),
    "By group": by_group,
    "Searching": lambda: Identification.search(ROWS, LABELS, ROWS, LABELS),
    "Comparing": lambda: link(ROWS, 1.8),
    "Grouping": lambda: link(ROWS, 1.8),
    "Folders": audit,
    "Suspects": audit,
    "Neighbours": lambda: find_copies(ROWS, None),
}


@pytest.mark.parametrize("label", JOBS)
def test_only_a_slow_job_shows_its_progress_and_time_left(label, monkeypatch, capsys):
    monkeypatch.setattr(verification, "BLOCK", 25)
    monkeypatch.setattr(workload, "CELLS_PER_BLOCK", 1)
    monkeypatch.setattr("data_tools.progress.QUIET_SECONDS", 1000)
    JOBS[label]()
    assert capsys.readouterr().err == ""

    monkeypatch.setattr("data_tools.progress.QUIET_SECONDS", 1e-9)
    JOBS[label]()
    shown = re.findall(rf"(?m)^{label}: (\S+)/(\S+) \[[\d:]+<", capsys.readouterr().err)
    assert shown[0][0] != shown[0][1]
    assert shown[-1][0] == shown[-1][1]


def test_a_slow_listing_shows_its_progress(photos, monkeypatch, capsys):
    monkeypatch.setattr("data_tools.progress.QUIET_SECONDS", 1e-9)
    assert len(read_folder(photos).photos) == 60
    assert capsys.readouterr().err.splitlines()[-1].startswith("Listing: 6/6")


@pytest.fixture
def limit(monkeypatch):
    """Sets the limit in seconds. To embed a face then fails the test."""

    def set_to(seconds):
        monkeypatch.setattr(workload, "MOST_HOURS", seconds / workload.HOUR)

    for module in ("inference.embedder", "workflows.inspect"):
        monkeypatch.setattr(f"prn_keras.{module}.embed_faces", lambda *_: pytest.fail("embedded"))
    return set_to


@pytest.fixture
def embedded(photos, tmp_path):
    paths = [file.relative_to(photos).as_posix() for file in photos.glob("*/*")]
    np.savez(tmp_path / "e.npz", paths=paths, embeddings=ROWS[:60])
    return tmp_path / "e.npz"


def test_every_pass_over_a_folder_counts(photos, embedded, named, limit, tmp_path, prn, refused):
    (groups := tmp_path / "groups.csv").write_text("person,site\ns1,a\ns2,a\n")
    command = "evaluate", "folder", photos, "--embeddings", embedded
    limit(workload.SCORING.seconds(1771, 128))
    assert prn(*command).status == 0
    message = refused(*command, "--out", tmp_path / "out")
    assert re.search("all 1,770 pairs of these 60 photos .* `prn evaluate pairs`", message)
    assert "1,770 pairs" in prn(*command, "--groups", groups).err
    assert "1,770 pairs" in refused("evaluate", "folder", photos, "--model", "mobilefacenet")
    limit(workload.SCORING.seconds(1769, 128))
    assert "1,770 pairs" in refused(*command)


def test_a_search_counts_its_pairs_across(named, limit, tmp_path, refused):
    for name in ("probes/a/1", "probes/b/1", "gallery/a/2", "gallery/a/3", "gallery/b/2"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.jpg").touch()
    limit(0)
    command = "evaluate", "search", tmp_path / "probes", "--gallery", tmp_path / "gallery"
    assert "all 6 pairs" in refused(*command, "--model", "mobilefacenet")


def test_cluster_and_identify_refuse_before_embedding(
    photos, embedded, named, limit, refused, monkeypatch
):
    monkeypatch.setattr("prn_keras.recognition.recognizer.FEW_PROBES", 0)
    limit(0)
    for source in (photos, embedded):
        message = refused("cluster", "mobilefacenet", source, "--trust-embeddings")
        assert "grouping 60 faces" in message
        with pytest.raises(InputError, match=r"looking up 60 faces among 60 .* several parts"):
            named.identify(photos, source)
        with pytest.raises(InputError, match="looking up 10 faces among 60"):
            named.check_search_size(source, photos / "s1")
    with pytest.raises(InputError, match="looking up 2 faces among 1"):
        prn_keras.Gallery(["a"], ROWS[:1]).nearest(ROWS[:2])


def test_inspect_refuses_before_embedding(photos, named, limit, tmp_path, refused):
    for person in ("a", "b"):
        (tmp_path / "ours" / person).mkdir(parents=True)
        (tmp_path / "ours" / person / "1.pgm").symlink_to(photos / "s1/1.pgm")
    data_tools.prepare(tmp_path / "ours", tmp_path / "set", align="arcface", detector="yunet")
    for person in range(50):
        (tmp_path / f"theirs/{person}").mkdir(parents=True)
        (tmp_path / f"theirs/{person}/1.pgm").symlink_to(photos / "s1/1.pgm")
    command = "inspect", tmp_path / "set", "--model", "mobilefacenet"
    limit(0)
    assert "2 faces of 2 people" in refused(*command)
    limit(workload.MATCHING.seconds(99, 128))
    assert "2 people with the 50" in refused(*command, "--against", tmp_path / "theirs")
