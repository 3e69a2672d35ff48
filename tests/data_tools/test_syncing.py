import itertools
import os
import shutil
from unittest.mock import Mock

import pytest

import data_tools
from data_tools.faces.finder import Finder


@pytest.fixture
def source(photos, tmp_path):
    for person, photo in itertools.product(("s1", "s2"), range(1, 5)):
        (tmp_path / "in" / person).mkdir(parents=True, exist_ok=True)
        shutil.copy(photos / f"{person}/{photo}.pgm", tmp_path / "in" / person)
    data_tools.prepare(tmp_path / "in", tmp_path / "set")
    return tmp_path / "in"


def contents(folder):
    with data_tools.PreparedSet(folder) as stored:
        index = stored.index()
        faces = zip(stored.listing(), index.labels, stored.faces(index.ids), strict=True)
        return [
            (row[1], index.people[label], f.landmarks.round(1).tolist()) for row, label, f in faces
        ], stored.skipped()


def mend(source, photos):
    (source / "s1/1.pgm").unlink()
    (source / "s1/2.pgm").rename(source / "s2/moved.pgm")
    before = (source / "s2/1.pgm").stat()
    shutil.copy(photos / "s3/1.pgm", source / "s2/1.pgm")  # as large, and as old
    os.utime(source / "s2/1.pgm", ns=(before.st_atime_ns, before.st_mtime_ns))
    (source / "s2/2.pgm").write_bytes(b"broken")
    (source / "s2/3.pgm").touch()


def test_sync_gives_the_set_of_a_fresh_start_and_detects_only_what_changed(
    source, photos, tmp_path, prn
):
    before = contents(tmp_path / "set")
    mend(source, photos)
    assert (
        "1 removed, 1 moved and 2 changed photos. --sync would"
        in prn("prepare", source, tmp_path / "set").err
    )
    assert contents(tmp_path / "set") == before

    assert data_tools.prepare(source, tmp_path / "set", sync=True).new == 2
    data_tools.prepare(source, tmp_path / "fresh")
    assert contents(tmp_path / "set") == contents(tmp_path / "fresh")
    assert data_tools.prepare(source, tmp_path / "set").stale == 0


def test_a_stopped_sync_loses_no_face(source, photos, tmp_path, monkeypatch):
    mend(source, photos)
    with monkeypatch.context() as patch:
        patch.setattr(Finder, "main_faces", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            data_tools.prepare(source, tmp_path / "set", sync=True)
    assert data_tools.prepare(source, tmp_path / "set").faces == 7
    assert data_tools.prepare(source, tmp_path / "set", sync=True).faces == 6


def test_an_empty_or_unmounted_source_empties_nothing(source, photos, tmp_path, refused):
    before, sync = contents(tmp_path / "set"), ("prepare", source, tmp_path / "set", "--sync")
    shutil.rmtree(source / "s1")
    (source / "s1").symlink_to(tmp_path / "drive")
    assert "links to nothing" in refused(*sync)
    (source / "s1").unlink()
    shutil.rmtree(source / "s2")
    assert "no photos" in refused(*sync)
    shutil.copytree(photos / "s5", source / "other")
    assert "would drop every face" in refused(*sync)
    assert contents(tmp_path / "set") == before


@pytest.mark.parametrize("lost", [1, 3000, 20000])
def test_a_cut_set_is_refused(source, tmp_path, refused, lost):
    file = tmp_path / "set/faces.sqlite"
    file.write_bytes(file.read_bytes()[:-lost])
    assert "faces.sqlite: " in refused("prepare", source, tmp_path / "set")
    assert "faces.sqlite: " in refused("inspect", tmp_path / "set")


def test_a_batch_is_read_in_one_query(prepared, faces):
    with data_tools.PreparedSet(prepared) as stored:
        ids, statements = stored.index().ids, []
        stored._db.set_trace_callback(statements.append)
        found = stored.faces(ids[[7, 2, 7, 59]])
    assert [face.jpeg for face in found] == [faces[n].jpeg for n in (7, 2, 7, 59)]
    assert len(statements) == 1


def test_a_later_run_keeps_the_sets_own_preparation(source, tmp_path, yunet):
    data_tools.prepare(source, tmp_path / "other", align="arcface", **yunet)
    (source / "s1/1.pgm").unlink()
    assert data_tools.prepare(source, tmp_path / "other", sync=True).faces == 7
    with data_tools.PreparedSet(tmp_path / "other") as stored:
        assert stored.preparation == data_tools.Preparation("arcface", "mesh", "yunet")
