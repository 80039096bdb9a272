import click

from gazescreen.station.doctor import run_checks
from gazescreen.ui.monitors import monitors_if_displayed
from gazescreen.workspace.home import open_workspace


@click.command("doctor")
def command() -> None:
    """Check the display, tracker, stimuli, model and disk. The status is 1 if any fails."""
    failed = False
    for check in run_checks(open_workspace(), monitors_if_displayed()):
        click.echo(f"{check.outcome.upper():5} {check.name}: {check.detail}")
        failed |= check.outcome == "fail"
    if failed:
        raise click.ClickException("This station is not ready. Run `gazescreen`, and open Set-up.")
