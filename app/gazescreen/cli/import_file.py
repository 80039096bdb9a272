import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from tqdm import tqdm

from gazescreen.cli.options import PATH, PositiveNumber, overwrite_option
from gazescreen.common.errors import InputError
from gazescreen.common.files import refuse_overwrite
from gazescreen.exchange.geometry import Geometry, MissingGeometry
from gazescreen.session.file import write_session
from gazescreen.workspace.folder import Workspace

_OPTIONS = {
    "size_px": "--screen-px WxH",
    "size_mm": "--screen-mm WxH",
    "distance_mm": "--distance-mm N",
}


def _size(
    _ctx: click.Context, _param: click.Parameter, text: str | None
) -> tuple[float, float] | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,5}(?:[.,]\d+)?)\s*[xX×*]\s*(\d{1,5}(?:[.,]\d+)?)\s*", text)
    if not found:
        raise click.BadParameter("give the width and height, as in 1920x1080.")
    return float(found[1].replace(",", ".")), float(found[2].replace(",", "."))


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[float], None]]:
    layout = doing + " {percentage:3.0f}%|{bar}| {remaining} left"
    with tqdm(total=1.0, bar_format=layout, delay=2, leave=False, mininterval=1) as bar:

        def show(share: float) -> None:
            bar.update(max(0, min(share, 1) - bar.n))

        yield show


@click.command("import")
@click.argument("path", metavar="FILE", type=PATH)
@click.option("--out", type=PATH, required=True, help="The session to write, or a workspace.")
@click.option("--patient", metavar="ID", help="With a workspace: whose recording this is.")
@click.option("--screen-px", metavar="WxH", callback=_size, help="The screen's size in pixels.")
@click.option("--screen-mm", metavar="WxH", callback=_size, help="Its picture's size in mm.")
@click.option("--distance-mm", type=PositiveNumber(5001), help="From the eyes to the screen.")
@click.option("--onsets", type=PATH, help="A table of slide and onset_s, on the file's clock.")
@click.option(
    "--kdef-faces",
    is_flag=True,
    help="State that KDEF faces were shown, in the study's frame, size and places.",
)
@overwrite_option
def command(
    path: Path,
    out: Path,
    patient: str | None,
    screen_px: tuple[float, float] | None,
    screen_mm: tuple[float, float] | None,
    distance_mm: float | None,
    onsets: Path | None,
    kdef_faces: bool,
    force: bool,
) -> None:
    """Make a session of an EyeLink ASC, Tobii, Gazepoint, BIDS or plain CSV recording."""
    from gazescreen.exchange.importing import describe_import, import_recording

    workspace = Workspace(out) if Workspace.is_at(out) else None
    if (workspace is None) != (patient is None):
        raise InputError("--patient and a workspace as --out go together.")
    if workspace:
        key = _patient_key(workspace, patient or "")
    elif out.exists() and any(
        each and each.exists() and out.samefile(each) for each in (path, onsets)
    ):
        raise InputError(f"{out} is a file being imported. Give another --out.")
    else:
        refuse_overwrite(out, force)
    size_px = screen_px and (round(screen_px[0]), round(screen_px[1]))
    screen = Geometry(size_px, screen_mm, distance_mm)
    try:
        with progress_bar("reading") as progress:
            session = import_recording(
                path, screen=screen, onsets=onsets, kdef_faces=kdef_faces, progress=progress
            )
    except MissingGeometry as error:
        raise InputError(
            f"{error} Add {' '.join(_OPTIONS[name] for name in error.missing)}."
        ) from None
    if workspace:
        out = workspace.add_session(key, session)
    else:
        write_session(session, out)
    click.echo(f"Wrote {out}: {describe_import(session)}")


def _patient_key(workspace: Workspace, patient_id: str) -> str:
    for row in workspace.refresh():
        if row.id.casefold() == patient_id.strip().casefold():
            return row.key
    raise InputError(f"{workspace.folder} has no patient {patient_id}. Add them first.")
