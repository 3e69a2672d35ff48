import numpy as np
import pytest

from data_tools import InputError
from data_tools.protocols.folder import read_folder
from data_tools.protocols.lfw import read_lfw
from data_tools.protocols.ytf import read_ytf

LINES = ["10\t1"] + [
    line for n in range(1, 11) for line in (f"Ann\t1\t{n + 1}", f"Ann\t{n}\tBo_B\t12")
]


def read(tmp_path, text):
    (tmp_path / "pairs.txt").write_bytes(text.encode())
    protocol = read_lfw(tmp_path)
    names = np.array([photo.name for photo in protocol.photos])
    return names[protocol.pairs].tolist(), protocol.same.tolist(), protocol.folds.tolist()


def test_the_official_list(reference):
    protocol = read_lfw(reference("protocols/lfw"))
    assert len(protocol.photos) == 7701
    np.testing.assert_array_equal(protocol.same, np.tile(np.repeat([True, False], 300), 10))
    np.testing.assert_array_equal(protocol.folds, np.arange(6000) // 600)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n".join(LINES) + "\r\n\r\n",
        "\n\n".join(LINES).replace("\t", "  "),
        "\n".join(LINES[1:]),
        "LFW pairs, View 2\n" + "\n".join(LINES),
        "name,imagenum1,imagenum2,\n" + ",\n".join(LINES[1:]).replace("\t", ",") + "\n,,,",
        "\n".join(";".join(f'"{field}"' for field in line.split()) for line in LINES),
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    pairs, same, folds = read(tmp_path, text)
    assert pairs[0] == ["Ann/Ann_0001.jpg", "Ann/Ann_0002.jpg"]
    assert pairs[19] == ["Ann/Ann_0010.jpg", "Bo_B/Bo_B_0012.jpg"]
    assert same == [True, False] * 10
    assert folds == [n // 2 for n in range(20)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (LINES[:-1], "has 19 pairs"),
        ([], "has no lines like"),
        ([*LINES[:5], "Ann\tone\t2", *LINES[6:]], "line 6"),
        (["10", *LINES[1:]], "has no folds"),
        ([LINES[0], *LINES[1::2], *LINES[2::2]], "fold 1 is not half same"),
    ],
)
def test_a_broken_list_names_the_cause(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "\n".join(lines))


@pytest.mark.parametrize("first_line", [0, 1])
def test_people_may_be_named_by_numbers(tmp_path, first_line):
    text = "\n".join(LINES[first_line:]).replace("Ann", "007").replace("Bo_B", "7")
    pairs, same, _ = read(tmp_path, text)
    assert pairs[19] == ["007/007_0010.jpg", "7/7_0012.jpg"]
    assert same == [True, False] * 10


YTF_HEADER = "split number, pair number, first name, second name, is same"


@pytest.mark.parametrize(
    ("name", "header", "is_corrected"),
    [
        ("splits_corrected.txt", f"{YTF_HEADER}, errata", True),
        ("splits_corrected.txt", f"{YTF_HEADER}, is same (corrected)", True),
        ("splits_corrected.txt", YTF_HEADER, True),
        ("splits_corrected.txt", "fold, no., a, b, old, new", True),
        ("splits_corrected.txt", "", True),
        ("splits.txt", f"{YTF_HEADER}, corrected", True),
        ("splits.txt", f"{YTF_HEADER}, checked", False),
    ],
)
def test_ytf_scores_the_labels_that_it_names(tmp_path, name, header, is_corrected):
    rows = [f"{1 + n // 2}, {n}, a/{n}, b/{n}, {n % 2}, {1 - n % 2}" for n in range(4)]
    (tmp_path / name).write_text("\n".join([header, *rows]))
    protocol = read_ytf(tmp_path, [f"{person}/{n}/1.jpg" for person in "ab" for n in range(4)])
    assert protocol.same.tolist() == [is_corrected, not is_corrected] * 2
    assert protocol.about["labels"] == (f"{name}, corrected column" if is_corrected else name)


def test_ytfs_corrected_labels_may_come_first(tmp_path):
    rows = [f"{1 - n % 2}, {1 + n // 2}, {n}, a/{n}, b/{n}, {n % 2}" for n in range(4)]
    (tmp_path / "splits_corrected.txt").write_text("\n".join([f"errata, {YTF_HEADER}", *rows]))
    protocol = read_ytf(tmp_path, [f"{person}/{n}/1.jpg" for person in "ab" for n in range(4)])
    assert protocol.same.tolist() == [True, False] * 2


def test_the_archive_may_be_unpacked_beside_the_list(tmp_path):
    (tmp_path / "pairs.txt").write_text("\n".join(LINES))
    (tmp_path / "lfw").mkdir()
    assert read_lfw(tmp_path).photos[0].file == tmp_path / "lfw/Ann/Ann_0001.jpg"


def test_a_wrong_folder_says_what_was_looked_for(tmp_path, photos):
    with pytest.raises(InputError, match=r"looked for pairs\.txt"):
        read_lfw(tmp_path)
    with pytest.raises(InputError, match="two people or more"):
        read_folder(photos / "s1")
