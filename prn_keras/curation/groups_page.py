"""What `prn cluster` found: for the terminal, as a table, or as a page of faces."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from data_tools.faces.face import Face
from data_tools.faces.finder import Finder
from data_tools.photos.photo import Photo
from data_tools.prepared.reading import faces_for
from data_tools.progress import progress
from data_tools.writing import Output, written_aside
from prn_keras.reporting.escaping import as_cell
from prn_keras.reporting.pages import PAGE_ENDINGS, picture, write_page
from prn_keras.reporting.tables import text_table

GROUPS_ENDINGS = (".csv", *PAGE_ENDINGS)
MOST_GROUPS, MOST_IN_A_GROUP, MOST_ALONE = 100, 16, 100  # on the page
ROWS_PRINTED = 20


def groups_summary(found: Mapping[str, Any]) -> str:
    groups = found["groups"]
    lines = [
        f"{sum(map(len, groups)):,} faces in {len(groups):,} groups, and {len(found['alone']):,} "
        f"alone, at a distance of {found['threshold']:.3f}"
    ]
    if found["too_poor"]:
        lines.append(f"Alone as too poor to judge: {len(found['too_poor']):,}")
    rows = [
        [str(number), f"{len(group):,}", ", ".join(group[:2]) + (", …" if len(group) > 2 else "")]
        for number, group in enumerate(groups[:ROWS_PRINTED], 1)
    ]
    if rows:
        lines += ["", text_table([["Group", "Faces", "Photos"], *rows])]
    if len(groups) > ROWS_PRINTED:
        lines.append(f"and {len(groups) - ROWS_PRINTED:,} more; see --out or --json")
    return "\n".join(lines)


def write_groups(
    found: Mapping[str, Any], out: Output, photos: Sequence[Photo], finder: Finder
) -> None:
    """The page finds the faces that it shows again. Without `photos`, it has only their names."""
    if out.ending == ".csv":
        with written_aside(out) as aside:
            aside.write_text(_csv(found), "utf-8", "replace")
        return
    groups = found["groups"][:MOST_GROUPS]
    samples = [_spread_over(group, MOST_IN_A_GROUP) for group in groups]
    alone = found["alone"][:MOST_ALONE]
    wanted = set(alone).union(*samples)
    pictures = {}
    if needed := [photo for photo in photos if photo.name in wanted]:
        for photo, face in progress(faces_for(needed, finder), len(needed), "Drawing", "photo"):
            if isinstance(face, Face):
                pictures[photo.name] = picture(face.image)

    def shown(paths: Sequence[str]) -> list[tuple[str, str]]:
        return [(path, pictures.get(path, "")) for path in paths]

    cards = []
    for number, (group, sample) in enumerate(zip(groups, samples, strict=True), 1):
        part = f", of which {len(sample)} are shown" if len(sample) < len(group) else ""
        cards.append((f"Group {number}: {len(group):,} faces{part}", shown(sample)))
    write_page("groups.html", out, found=found, cards=cards, alone=shown(alone))


def _spread_over(paths: Sequence[str], most: int) -> list[str]:
    count = min(most, len(paths))
    return [paths[n * len(paths) // count] for n in range(count)]


def _csv(found: Mapping[str, Any]) -> str:
    """A row for every photo. One that is in no group has the reason."""
    rows: list[tuple] = []
    for number, group in enumerate(found["groups"], 1):
        rows += [(as_cell(path), number, len(group), "") for path in group]
    reasons = dict.fromkeys(found["alone"], "alone")
    reasons |= dict.fromkeys(found["too_poor"], "too poor to judge") | found["skipped"]
    rows += [(as_cell(path), "", "", as_cell(reason)) for path, reason in reasons.items()]
    table = pd.DataFrame(rows, columns=["path", "group", "faces_in_group", "left_out_as"])
    return table.to_csv(index=False, lineterminator="\n")
