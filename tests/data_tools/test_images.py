import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from data_tools.faces.decoding import UnreadablePhoto, read_photo

# For each EXIF orientation, how the upright picture is stored.
T = Image.Transpose
STORED = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM, 5: T.TRANSPOSE}
STORED |= {6: T.ROTATE_90, 7: T.TRANSVERSE, 8: T.ROTATE_270}


@pytest.fixture
def tinted(photos):
    return Image.fromarray((read_photo(photos / "s1/1.pgm") * [1, 0.8, 0.6]).astype(np.uint8))


def reread(tmp_path, image, kind, **options):
    image.save(tmp_path / "Zoë 写真.GIF", kind, **options)  # the ending is wrong on purpose
    return read_photo(tmp_path / "Zoë 写真.GIF").astype(int)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation_and_mirroring(tmp_path, tinted, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    found = reread(tmp_path, tinted.transpose(STORED[orientation]), kind, exif=exif)
    assert np.abs(found - tinted).mean() < 4


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *((mode, "PNG", {}) for mode in ("L", "LA", "RGBA", "P")),
        *(("RGB", kind, {}) for kind in ("WEBP", "BMP", "TIFF")),
        *((mode, "TIFF", {}) for mode in ("L", "LA", "RGBA", "CMYK")),
        ("CMYK", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True}),
    ],
)
def test_colour_modes_and_formats(tmp_path, tinted, mode, kind, options):
    image = tinted.convert(mode)
    assert np.abs(reread(tmp_path, image, kind, **options) - image.convert("RGB")).mean() < 4


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits(tmp_path, tinted, kind):
    grey = np.array(tinted.convert("L"))
    found = reread(tmp_path, Image.fromarray(grey.astype(np.uint16) * 257), kind)
    np.testing.assert_allclose(found[..., 1], grey, atol=1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "GIF"])
@pytest.mark.parametrize("share", [0, 0.3, 0.9])
def test_a_cut_file_is_never_read_as_whole(tmp_path, tinted, kind, share, capfd):
    tinted.save(whole := io.BytesIO(), kind)
    (tmp_path / "cut.jpg").write_bytes(whole.getvalue()[: int(share * len(whole.getvalue()))])
    with pytest.raises(UnreadablePhoto, match=r"cut\.jpg: unreadable"):
        read_photo(tmp_path / "cut.jpg")
    assert capfd.readouterr().err == ""


def test_heic_and_a_huge_header(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    with pytest.raises(UnreadablePhoto, match="convert HEIC"):
        read_photo(tmp_path / "a.HEIC")
    Image.new("L", (1, 1)).save(png := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 16000, 16000) + png.getvalue()[24:29]
    patched = header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(png.getvalue()[:12] + patched + png.getvalue()[33:])
    with pytest.raises(UnreadablePhoto, match="250 megapixels"):
        read_photo(tmp_path / "a.png")
