import pytest

from data_tools import InputError
from data_tools.lists import Column, read_list

COLUMNS = [Column("photo"), Column("template", int), Column("x", float)]
ROWS = [["NA", 1, 0.5], ["007", 20, -3.0], ["a/b.jpg", 3, 1e3]]
CLEAN = "NA 1 0.5\n007 20 -3\na/b.jpg 3 1e3\n"


def read(tmp_path, text, columns=COLUMNS):
    (tmp_path / "list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_list(tmp_path / "list", columns).to_numpy().tolist()


@pytest.mark.parametrize("separator", [" ", "\t", " \t ", ",", ", ", ";", "|"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("\n", "\n\n") + "  \n",
        "name id left\n" + CLEAN.strip(),
        "My faces\n\nPHOTO Template X\n" + CLEAN,
        "x photo template\n0.5 NA 1\n-3 007 20\n1e3 a\\b.jpg 3\n",
        CLEAN.replace("\n", " \n").replace("20", "20.0"),
        '"NA" "1" "0.5"\n"007" 20 -3\na/b.jpg 3 1e3\n',
    ],
)
def test_a_list_as_people_save_it(tmp_path, text, separator):
    assert read(tmp_path, text.replace(" ", separator)) == ROWS


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("header", ["", "photo template x\n"])
def test_decimal_commas(tmp_path, header, separator):
    text = header + "a,1 1 0,125\nb 2,0 -1,2345\nc 3 1,5E-03\nd 4 2\n"
    expected = [["a,1", 1, 0.125], ["b", 2, -1.2345], ["c", 3, 0.0015], ["d", 4, 2]]
    assert read(tmp_path, text.replace(" ", separator)) == expected


@pytest.mark.parametrize("separator", [",", "\t"])
def test_an_ignored_column_may_be_empty(tmp_path, separator):
    columns = [Column("a", int), Column("gap", None), Column("b", int)]
    assert read(tmp_path, "1,,2\n3,x,4\n".replace(",", separator), columns) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\nc x 1\nd 2.5 1\n", r"line 5 \(2 in all\): template cannot be 'x'"),
        (CLEAN + "c 4\n", "line 4: x is empty"),
        (CLEAN + "c 4 inf\n", "line 4: x cannot be"),
        ("c 4\n" + CLEAN, "line 1: x is empty"),
        ("1 4 c\ntemplate x photo\n2 5 d\n", "line 1: a row above the header"),
        ("c;4;1,234\nd;5;1\n", "line 1: x cannot be '1,234', whose comma may mark thousands"),
        ("c;4;0,5\nd;5;1,234\n", "line 2: x cannot be '1,234', whose comma"),
        ("c;4;0,5\nd;5;1,2,3\n", "line 2: x cannot be '1,2,3'"),
        ("c;4;0,5\nd;5;\n", "line 2: x is empty"),
        ("template photo left\n1 2 3\n", "line 1: this header has no column x"),
        (CLEAN * 30 + "c 4 1 d 5 1\n", "line 91"),
        ("photo template x\n", "found no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_no_row_is_lost_silently(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.filterwarnings("error")
def test_a_bad_cell_far_down_a_long_list_is_named_without_a_warning(tmp_path):
    with pytest.raises(InputError, match="line 600001: template cannot be 'x'"):
        read(tmp_path, CLEAN * 200_000 + "c x 1\n")
