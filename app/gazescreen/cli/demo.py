import click

from gazescreen.cli.options import PositiveNumber


@click.command("demo")
@click.option(
    "--speed", type=PositiveNumber(1e6), default=10, show_default=True, help="Times real speed."
)
@click.option("--study", is_flag=True, help="Show the Study page, on a simulated two-site study.")
def command(speed: float, study: bool) -> None:
    """Run a simulated session in the real windows, through to its report."""
    from gazescreen.ui.application import run_demo, run_study_demo

    if study:
        run_study_demo()
    else:
        run_demo(speed)
