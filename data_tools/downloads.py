"""Models that are fetched once, checked by their SHA-256, and kept in the user's cache."""

import os
import shutil
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pooch

from data_tools.errors import InputError


class KnownFile(NamedTuple):
    """`flag` is how a user who is offline passes the file."""

    title: str
    name: str
    url: str
    sha256: str
    flag: str

    def fetch(self, given: str | PathLike[str] | None = None) -> Path:
        """The cached file. One that is `given` is cached too, so that later commands find it."""
        if given is not None and pooch.file_hash(str(given)) != self.sha256:
            raise InputError(f"{given}: not {self.title} (its SHA-256 should be {self.sha256})")
        copy = given and (lambda _url, target, _pooch: shutil.copyfile(given, target))
        pooch.get_logger().setLevel("WARNING")
        try:
            cache = pooch.os_cache("prn-keras")
            return Path(pooch.retrieve(self.url, self.sha256, self.name, cache, downloader=copy))
        except (OSError, ValueError) as error:
            raise InputError(
                f"could not get {self.title} ({type(error).__name__}); "
                f"download {self.url} and pass it as {self.flag}"
            ) from error


def on_the_hub(title: str, repository: str, name: str, sha256: str, flag: str) -> KnownFile:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    return KnownFile(title, name, f"{hub}/{repository}/resolve/main/{name}", sha256, flag)
