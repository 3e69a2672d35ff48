import shutil

import pytest


@pytest.fixture
def lfw(photos, tmp_path):
    folder, lines = tmp_path / "lfw", ["3 8"]
    for n in range(1, 7):
        (folder / f"s{n}").mkdir(parents=True)
        for k, photo in enumerate(sorted(photos.glob(f"s{n}/*"))[:5], 1):
            shutil.copy(photo, folder / f"s{n}/s{n}_{k:04d}.jpg")
    for a, b in ((1, 2), (3, 4), (5, 6)):
        lines += [f"s{n} 1 {k}" for n in (a, b) for k in range(2, 6)]
        lines += [f"s{a} {j} s{b} {k}" for j in (1, 2) for k in range(1, 5)]
    (folder / "pairs.txt").write_text("\n".join(lines))
    return folder
