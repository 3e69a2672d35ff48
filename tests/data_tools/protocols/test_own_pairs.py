"""A header decides a list's columns, and nothing else does."""

import pytest

from data_tools import InputError
from data_tools.protocols.pairs import read_pairs


def read(tmp_path, header, last=lambda n: n // 10):
    rows = [f"a/{n}.jpg,b/{n}.jpg,{n % 2},{last(n)}" for n in range(20)]
    (tmp_path / "pairs.csv").write_text("\n".join([header, *rows]))
    return read_pairs(tmp_path / "pairs.csv")


@pytest.mark.parametrize(
    ("header", "has_folds"),
    [
        ("", True),
        ("My pairs", True),
        ("Img1,Img2,Label,Fold", True),
        ("left,right,same,fold", True),
        ("img1,img2,label,type", False),
        ("left,right,same,camera", False),
    ],
)
def test_only_a_column_called_so_is_the_fold(tmp_path, header, has_folds):
    pairs = read(tmp_path, header)
    assert (pairs.same.tolist(), pairs.folds is not None) == ([False, True] * 10, has_folds)


@pytest.mark.parametrize("header", ["first,second,different,fold", "a,b,c,d"])
def test_an_unknown_label_is_not_taken_for_same(tmp_path, header):
    with pytest.raises(InputError, match="line 1: this header has no column same"):
        read(tmp_path, header)


def test_a_column_that_cannot_be_the_folds(tmp_path):
    with pytest.raises(InputError, match=r"line 9: hardly any other pair is in the fold o"):
        read(tmp_path, "first,second,same,fold", lambda n: "o" if n == 7 else n // 10)
    with pytest.raises(InputError, match="no fold has both"):
        read(tmp_path, "", lambda n: ("impostor", "genuine")[n % 2])
