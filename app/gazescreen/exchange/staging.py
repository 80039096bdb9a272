"""Writing a folder of files so that a failure leaves the earlier ones as they were."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gazescreen.common.errors import InputError
from gazescreen.common.files import (
    PARTIAL_SUFFIX,
    make_private_folder,
    private_mode,
    refuse_overwrite,
)


@contextmanager
def staged(folder: Path, force: bool, stale: str = "") -> Iterator[Path]:
    """Yield an empty folder, whose entries move into `folder` if the block succeeds.

    Entries that match the pattern `stale` are then removed, and all others are left alone.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder.")
    refuse_overwrite(folder, force)
    is_new = not folder.exists()
    folder.parent.mkdir(parents=True, exist_ok=True)
    make_private_folder(folder)
    try:
        with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", folder) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            for path in new.rglob("*"):
                if path.is_file():
                    path.chmod(private_mode(folder))
            for path in list(folder.glob(stale)) if stale else []:
                path.rename(old / path.name)
            for path in list(new.iterdir()):
                path.replace(folder / path.name)
    except BaseException:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        raise
