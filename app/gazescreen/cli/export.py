from pathlib import Path

import click
from tqdm import tqdm

from gazescreen.api import open_session
from gazescreen.cli.options import PATH, overwrite_option
from gazescreen.storage.custody import record_export, session_paths


@click.command("export")
@click.argument("paths", metavar="SESSION...", nargs=-1, required=True, type=PATH)
@click.option("--bids", metavar="DIR", type=PATH, help="Write a BIDS dataset here.")
@click.option("--csv", metavar="DIR", type=PATH, help="Write samples, fixations and measures here.")
@click.option("--notes", is_flag=True, help="With --csv: include medication and other free text.")
@overwrite_option
def command(
    paths: tuple[Path, ...], bids: Path | None, csv: Path | None, notes: bool, force: bool
) -> None:
    """Write sessions for other tools. A workspace stands for all of its sessions."""
    from gazescreen.exchange.bids import export_bids
    from gazescreen.exchange.csv_export import export_csv

    folder = bids or csv
    if folder is None or (bids and csv):
        raise click.UsageError("Give either --bids or --csv.")
    if notes and bids:
        raise click.UsageError("--notes goes with --csv; BIDS exports hold no free text.")
    files = list({path.resolve(): path for path in session_paths(paths)}.values())
    with tqdm(files, unit="session", delay=2, leave=False, mininterval=1) as bar:
        sessions = map(open_session, bar)
        if bids:
            count = export_bids(sessions, folder, force)
        else:
            count = export_csv(sessions, folder, notes=notes, force=force)
    for path in files:
        record_export(path, "BIDS" if bids else "CSV with notes" if notes else "CSV")
    click.echo(f"Wrote {count} session{'' if count == 1 else 's'} to {folder}.")
