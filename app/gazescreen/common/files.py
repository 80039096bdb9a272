"""Writing files without losing any, and finding the shipped ones."""

import hashlib
import os
import secrets
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from gazescreen.common.errors import InputError

MODELS_DIR = Path(str(files("gazescreen_models")))
STIMULI_DIR = Path(str(files("gazescreen_stimuli")))
MEGABYTE = 1_000_000
PARTIAL_SUFFIX = ".partial"
WINDOWS_SWAP_TRIES = 30
Progress = Callable[[float], None]
"""Is told the share of a long job that is done."""


def require_file(path: Path, max_bytes: int) -> None:
    """Refuse anything but a regular file with content, within the size limit."""
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}.")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path} is empty.")
    if size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / MEGABYTE:,.0f} MB.")


def refuse_overwrite(path: Path, force: bool) -> None:
    """An empty folder holds nothing to lose, so it may be used."""
    if not force and path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(
            f"{path} already exists. Choose another name.", in_command="--force replaces it."
        )


def private_mode(folder: Path) -> int:
    """Files are for their owner alone, or for the group of a set-group-id folder."""
    return 0o660 if folder.stat().st_mode & stat.S_ISGID else 0o600


def make_private_folder(folder: Path) -> None:
    if sys.platform == "win32":
        # It inherits the workspace's access list, which a mode of 0o700 would replace.
        folder.mkdir(exist_ok=True)
    elif not folder.is_dir():
        folder.mkdir(mode=0o700, exist_ok=True)
        if private_mode(folder.parent) & stat.S_IWGRP:
            folder.chmod(0o2770)


def create_private(path: Path) -> int:
    """Create the file, and return its descriptor."""
    mode = private_mode(path.parent)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    descriptor = os.open(path, flags, mode)
    path.chmod(mode)  # the umask may have removed the group's bits
    return descriptor


def sync_folder(folder: Path) -> None:
    """Make a new or renamed entry survive a power cut. Windows cannot open a folder to do so."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a private scratch file that becomes `path`, whole, only if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    os.close(create_private(scratch))
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        swap_in(scratch, path)
        sync_folder(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def swap_in(scratch: Path, path: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has either file open."""
    for _ in range(WINDOWS_SWAP_TRIES if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(0.1)
    scratch.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
