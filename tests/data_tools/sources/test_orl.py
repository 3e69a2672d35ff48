import numpy as np

from data_tools.photos.decoding import read_photo
from data_tools.sources.orl import copy_orl


def test_the_repaired_faces_match_the_originals(reference, tmp_path):
    originals = reference("orl")
    copy_orl(range(1, 41), tmp_path)
    names = [file.relative_to(tmp_path) for file in tmp_path.glob("*/*")]
    wrong = {
        name.as_posix(): np.sum(
            read_photo(tmp_path / name)[..., 0] != read_photo(originals / name)[..., 0]
        )
        for name in names
    }
    assert len(wrong) == 400
    # These two lost a byte, which shifts their later pixels by one.
    assert sum(n for name, n in wrong.items() if name not in ("s8/10.pgm", "s9/8.pgm")) <= 329
