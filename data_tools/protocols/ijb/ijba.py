"""IARPA Janus Benchmark A (Klare et al. 2015): 1:1 and 1:N, over the splits that are present."""

from pathlib import Path

from data_tools.errors import InputError
from data_tools.lists import Column, existing, find_file
from data_tools.protocols.ijb import janus
from data_tools.protocols.kinds import TemplateProtocol, TemplateSearch, photo_folder

COLUMNS = (
    *janus.IDS,
    Column("FILE"),
    Column("MEDIA_ID", int),
    Column("SIGHTING_ID", None),
    Column("FRAME", None),
    *janus.BOX,
)
SPLITS = range(1, 11)


def read_ijba(data: Path) -> TemplateProtocol:
    """`data` holds `IJB-A_11_sets/`, `IJB-A_1N_sets/`, and the photos in `img/` and `frame/`."""
    faces = janus.BoxedFaces(photo_folder(data, ["images", "CleanData"]))

    def file(folder: Path, name: str) -> Path:
        return find_file(folder, [f"{name}.csv"], "a whole IJB-A split")

    def templates(folder: Path, name: str) -> janus.Labelled:
        return janus.templates_of(faces.read_rows(file(folder, name), COLUMNS, "MEDIA_ID"))

    comparisons, searches = {}, {}
    for n in SPLITS:
        if folder := existing(data, f"IJB-A_11_sets/split{n}"):
            compared = templates(folder, f"verify_metadata_{n}")
            pairs = file(folder, f"verify_comparisons_{n}")
            comparisons[f"split{n}"] = janus.read_comparisons(pairs, compared)
        if folder := existing(data, f"IJB-A_1N_sets/split{n}"):
            gallery, probes = (templates(folder, f"search_{k}_{n}") for k in ("gallery", "probe"))
            searches[f"split{n}"] = TemplateSearch(*gallery, *probes)
    if not comparisons and not searches:
        raise InputError(
            f"{data}: not an IJB-A folder; looked for IJB-A_11_sets/split1/verify_metadata_1.csv, "
            "IJB-A_1N_sets/split1/search_gallery_1.csv and the other splits"
        )
    return TemplateProtocol(faces.photos, 1.0, comparisons, searches)
