from pathlib import Path

import click

from gazescreen.cli.options import PATH
from gazescreen.common.errors import InputError
from gazescreen.exchange.gaze_table import segment_table
from gazescreen.gaze.fixations import Segmentation


@click.command("fixations")
@click.argument("gaze_path", metavar="GAZE.csv", type=PATH)
@click.option("--method", type=click.Choice(["adaptive", "idt"]), help="adaptive by default.")
@click.option("--dispersion-deg", type=float, help="For idt: the largest width plus height.")
@click.option("--min-duration-ms", type=float, help="Shorter fixations are dropped.")
@click.option("--max-gap-ms", type=float, help="Gaze lost for longer ends a fixation.")
def command(gaze_path: Path, **options: object) -> None:
    """Print the fixations in a table of [recording,]time_ms,x_deg,y_deg."""
    given = {name: value for name, value in options.items() if value is not None}
    settings = Segmentation.checked(**given)
    if "dispersion_deg" in given and settings.method != "idt":
        raise InputError("--dispersion-deg needs --method idt; the default sets its own.")
    click.echo(segment_table(gaze_path, settings).write_csv(float_precision=3), nl=False)
