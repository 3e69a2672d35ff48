"""Whose photo is whose: people's names, their folders, and lists of them."""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from data_tools.errors import InputError
from data_tools.lists import read_lines
from data_tools.sources.folder import shared_folders

UNKNOWN = ""
PARTS_OF_A_SET = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


def person_key(name: str) -> str:
    """The one rule for when two names are one person's: their keys are equal.

    Letter case, accents and separators don't count, as in `Ann Lee`, `annlee` and `ánn-lee`. Only
    a separator between digits does, so `1_23` and `12_3` stay apart.
    """
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words_of(name))) or name


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case and without accents."""
    decomposed = unicodedata.normalize("NFKD", name).casefold()
    return re.findall(r"[^\s_.,'’-]+", re.sub("[\u0300-\u036f]", "", decomposed))


def one_spelling(names: Sequence[str]) -> list[str]:
    """Each name as the first of its person's names is spelt."""
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(person_key(name), name) for name in dict.fromkeys(names)}
    return [spelling[name] for name in names]


def lower_case(text: str) -> str:
    """A text in one letter case and Unicode form, with `_` for spaces, to sort or store it by."""
    return "_".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def who_is_who(
    paths: Sequence[str],
    *,
    stated: Sequence[str] | None = None,
    bystanders: Iterable[int] = (),
    pairs: Sequence[tuple[int, int, bool]] = (),
) -> list[str]:
    """Each face's person, or `UNKNOWN`. What the input says comes before the shape of its paths.

    Args:
        stated: The people, where the input names them.
        bystanders: The numbers of faces that are not the main one in their photo.
        pairs: Two faces' numbers, and whether they are one person's. Folders then count as people
            only at a depth where every pair agrees with them.

    Otherwise a person is the first folder that not all paths share.
    """
    people = [UNKNOWN] * len(paths)
    for reading in _folders_by_depth(paths) if stated is None else [list(stated)]:
        if all(_agrees(reading[first], reading[second], same) for first, second, same in pairs):
            people = reading
            break
    for face in bystanders:
        people[face] = UNKNOWN
    return people


def _agrees(first: str, second: str, same: bool) -> bool:
    return UNKNOWN not in (first, second) and (first == second) == same


def _folders_by_depth(paths: Sequence[str]) -> Iterator[list[str]]:
    """Each path's first folder after those that all share, then its second, and so on."""
    deepest = max((path.count("/") for path in paths), default=0)
    for depth in range(shared_folders(paths), deepest):
        split = (path.split("/", depth + 1) for path in paths)
        yield [sys.intern(parts[depth]) if len(parts) > depth + 1 else UNKNOWN for parts in split]


def check_people(where: object, people: Iterable[str], paths: Iterable[str]) -> None:
    """Refuse `train/` and `val/`, which hold people and are none."""
    names = set(people) - {UNKNOWN}
    if not (parts := {name for name in names if name.lower() in PARTS_OF_A_SET}):
        return
    nested = {part for path in paths for part in path.split("/")[:-2] if part in parts}
    if len(nested) > 1 or nested == names:
        listed = " and ".join(f'"{name}"' for name in sorted(nested))
        verb = "look like parts of a set, not people" if len(nested) > 1 else "is not a person"
        raise InputError(f"{where}: {listed} {verb}; give the folder that holds the people's own")


def read_excluded(file: Path, people: set[str]) -> tuple[set[str], list[str]]:
    """Those of `people` whom a list names, one a line, and the lines that name nobody."""
    known = defaultdict(set)
    for person in people:
        known[person_key(person)].add(person)
    excluded, unmatched = set[str](), []
    for line in filter(None, (line.strip(" \t,;|") for line in read_lines(file))):
        readings = [line, re.split(r"[,;|\t]", line)[0]]
        # A first word is a name only if it, or the next, is a number or an ID: "Ann Lee" is no Ann.
        if re.match(r"\S*\d\S* |\S+ +\d+( |$)", line):
            readings.append(line.split()[0])
        keys = (person_key(reading.strip('"/\\ ')) for reading in readings)
        if key := next((key for key in keys if key in known), None):
            excluded |= known[key]
        else:
            unmatched.append(line)
    if unmatched and not excluded:  # an empty list is what `inspect` writes if nobody overlaps
        raise InputError(f"{file}: names none of the people, who have names like {min(people)}")
    return excluded, unmatched
