"""Writing results without harming what is already there."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from data_tools.errors import InputError


def check_output_folder(folder: Path, marker: str, kind: str) -> None:
    """An output folder is new, empty, or one of ours, which the file `marker` shows."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; a {kind} needs a folder")
    if not folder.exists() or (folder / marker).exists():
        return
    if any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(f"{folder}: is not empty and is not a {kind}; choose a new folder")


def check_new_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists, and is not overwritten")


def check_output_file(file: Path, kind: str, *endings: str) -> None:
    if file.suffix.lower() not in endings or file.is_dir():
        raise InputError(f"{file}: {kind} must be a file whose name ends in {' or '.join(endings)}")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create the folder and lock it. The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"{folder}: another prn command is writing there") from error
    with lock:
        yield


@contextmanager
def written_aside(file: Path) -> Iterator[Path]:
    """A path to write a file or a folder to, which becomes `file` only once it is whole."""
    file = file.absolute()
    file.parent.mkdir(parents=True, exist_ok=True)
    aside = file.with_name(f".{os.getpid()}.{file.name}")
    try:
        with naming(file):
            yield aside
            aside.replace(file)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
        with suppress(OSError):
            aside.unlink()


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """A failed write, as on a full disk, often names no file, or only a hidden one."""
    try:
        yield
    except shutil.Error as error:
        raise OSError(None, error.args[0][0][2].partition(": ")[0], str(file)) from error
    except OSError as error:
        if error.strerror and (not error.filename or f".{os.getpid()}." in str(error.filename)):
            raise type(error)(error.errno, error.strerror, str(file)) from error
        raise


def remove_left_aside(folder: Path, names: str) -> None:
    """What a killed writer left of the files whose names match the regular expression."""
    for file in folder.glob(".*"):
        if re.fullmatch(rf"\.\d+\.({names})", file.name):
            file.unlink()
