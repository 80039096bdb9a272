import click

from gazescreen.cli.options import PositiveNumber


@click.command("demo")
@click.option(
    "--speed", type=PositiveNumber(1e6), default=10, show_default=True, help="Times real speed."
)
def command(speed: float) -> None:
    """Run a simulated session in the real windows, through to its report."""
    from gazescreen.ui.application import run_demo

    run_demo(speed)
