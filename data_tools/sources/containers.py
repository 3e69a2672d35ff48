"""Whether a video file is shorter than its own structure says, which OpenCV does not tell."""

from pathlib import Path
from typing import BinaryIO

HEAD_BYTES = 4096
MATROSKA, SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")
ASF, FILE_PROPERTIES = bytes.fromhex("3026b275"), bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")


def is_truncated(file: Path) -> bool:
    """False for a stream such as MPEG's or Ogg's, which states no length and may end anywhere."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
        if head[4:8] in MP4_BOXES:
            return _end_of_boxes(stream, size) > size
        if head.startswith(b"FLV"):  # each tag is followed by its length
            stream.seek(size - 4)
            last = int.from_bytes(stream.read(4))
            stream.seek(max(size - 3 - last, 0))
            return int.from_bytes(stream.read(3)) + 11 != last
    if head.startswith(b"RIFF"):
        return int.from_bytes(head[4:8], "little") + 8 > size
    if head.startswith(MATROSKA) and (at := head.find(SEGMENT) + 4) > 4:
        return head[at : at + 2] == b"\x01\0" and int.from_bytes(head[at + 1 : at + 8]) > size
    if head.startswith(ASF) and (at := head.find(FILE_PROPERTIES)) > 0:
        return int.from_bytes(head[at + 40 : at + 48], "little") > size
    return False


def _end_of_boxes(stream: BinaryIO, size: int) -> int:
    end = 0
    while end < size:
        stream.seek(end)
        head = stream.read(16)
        length = int.from_bytes(head[:4])
        if length == 1:  # a large box has its length after its name
            length = int.from_bytes(head[8:])
        if length < 8:  # it runs to the file's end
            break
        end += length
    return end
