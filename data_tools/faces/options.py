"""What a user may choose about finding faces, in any command."""

from dataclasses import dataclass
from os import PathLike
from typing import TypedDict


@dataclass(frozen=True)
class FindingOptions:
    """`detector` is "mtcnn" or "yunet". The other two are files to use in place of downloads."""

    detector: str | None = None
    detector_model: str | PathLike[str] | None = None
    mesh_model: str | PathLike[str] | None = None


class FindingKeywords(TypedDict, total=False):
    """`FindingOptions`, as the public functions take them."""

    detector: str | None
    detector_model: str | PathLike[str] | None
    mesh_model: str | PathLike[str] | None
