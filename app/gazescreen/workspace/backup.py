"""A whole workspace as one ZIP file, and back."""

import os
import re
import shutil
import zipfile
import zlib
from pathlib import Path

from gazescreen.common.errors import InputError
from gazescreen.common.files import (
    MEGABYTE,
    create_private,
    make_private_folder,
    replacing,
    require_file,
)
from gazescreen.workspace.audit import AUDIT_FILE
from gazescreen.workspace.folder import POLICY_FILE, STATIONS_FOLDER, Workspace, prepare_folder
from gazescreen.workspace.index import PATIENTS_FOLDER

MAX_BACKUP_BYTES = 2_000_000 * MEGABYTE
_NAME = r"[^./\\:][^/\\:]*"
_MEMBER = re.compile(
    rf"{re.escape(POLICY_FILE)}|{re.escape(AUDIT_FILE)}"
    rf"|{STATIONS_FOLDER}/{_NAME}|{PATIENTS_FOLDER}/{_NAME}/{_NAME}"
)


def back_up(workspace: Workspace, path: Path) -> None:
    if path.resolve().is_relative_to(workspace.folder.resolve()):
        raise InputError("Keep the back-up outside the workspace, best on another drive.")
    with workspace.locked(), replacing(path) as scratch:
        with zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            for file in sorted(workspace.folder.rglob("*")):
                name = file.relative_to(workspace.folder).as_posix()
                if file.is_file() and _MEMBER.fullmatch(name):
                    archive.write(file, name)
        with zipfile.ZipFile(scratch) as archive:
            if archive.testzip():
                raise InputError(f"{path} did not read back correctly. Try another drive.")
    workspace.audit("backed up")


def restore(path: Path, folder: Path, group: str | None = None) -> Workspace:
    """Into a new or empty folder, so that nothing is overwritten."""
    require_file(path, MAX_BACKUP_BYTES)
    prepare_folder(folder, group)
    try:
        _unpack(path, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    workspace = Workspace(folder)
    workspace.audit("restored")
    workspace.refresh()
    return workspace


def _unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if POLICY_FILE not in names or not all(map(_MEMBER.fullmatch, names)):
                raise InputError(f"{path} is not a gazescreen back-up.")
            if any(each.header_offset < 0 for each in archive.infolist()):
                raise zipfile.BadZipFile("a part of it is missing")
            if sum(each.file_size for each in archive.infolist()) > shutil.disk_usage(folder).free:
                raise InputError(f"{folder} has too little free space for this back-up.")
            for name in (PATIENTS_FOLDER, STATIONS_FOLDER):
                make_private_folder(folder / name)
            # The policy goes last: a restore that is killed must not look like a workspace.
            for name in sorted(names, key=lambda name: name == POLICY_FILE):
                make_private_folder((folder / name).parent)
                with (
                    archive.open(name) as source,
                    os.fdopen(create_private(folder / name), "wb") as file,
                ):
                    shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a gazescreen back-up: {error}.") from None
