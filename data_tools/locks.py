"""Locks between processes, which end with their holder, however that ends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from data_tools.errors import InputError

LEASE_SECONDS = 20.0  # its holder renews a lease three times as often


class Held(InputError):
    """Another process has the lock."""


@contextmanager
def locked(file: Path, wait: bool = True) -> Iterator[None]:
    """Holds the lock `file`. Without `wait`, it raises `Held` if another process has it.

    Some cluster file systems have no `flock`. There the lock is a lease, which its holder keeps
    renewing, and which another machine may take over once it has seen that stop.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    lock: filelock.BaseFileLock = filelock.FileLock(file)
    patience = 0.0
    if not has_flock(file.parent):
        lock = filelock.SoftFileLease(f"{file}.lease", lease_duration=LEASE_SECONDS)
        patience = 1.25 * LEASE_SECONDS
    try:
        holding = lock.acquire(timeout=-1 if wait else patience)
    except filelock.Timeout as error:
        raise Held(
            f"{file.parent}: another prn command is writing there, and holds {lock.lock_file}"
        ) from error
    with holding:
        yield


def has_flock(folder: Path) -> bool:
    """Whether the folder's file system has the operating system's own locks."""
    if os.name == "nt":
        return True
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(handle)
    return True
