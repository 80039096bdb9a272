"""The command line. Each command is a module, imported only when it is used."""

import errno
import io
import os
import stat
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from gazescreen import __version__
from gazescreen.common.log import report_failure, start_log

COMMAND_MODULES = {
    "demo": "demo",
    "replay": "replay",
    "simulate": "simulate",
    "score": "score",
    "report": "report",
    "info": "info",
    "recover": "recover",
    "fixations": "fixations",
    "stream": "stream",
    "import": "import_file",
    "export": "export",
    "evaluate": "evaluate",
    "train": "train",
    "predict": "predict",
    "doctor": "doctor",
    "workspace": "workspace",
    "patients": "patients",
    "study": "study",
}


def _is_closed_pipe_on_windows(error: Exception) -> bool:
    """Windows calls that an invalid argument."""
    return (
        sys.platform == "win32"
        and isinstance(error, OSError)
        and (error.errno, error.filename) == (errno.EINVAL, None)
        and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    )


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_MODULES:
            return None
        command: click.Command = import_module(f"{__name__}.{COMMAND_MODULES[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise  # click deals with these, and a closed pipe ends quietly
        except Exception as error:
            if _is_closed_pipe_on_windows(error):
                # Python would otherwise complain as it flushes the pipe on leaving.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                ctx.exit(1)
            raise click.ClickException(report_failure(error, in_command=True)) from None


@click.group("gazescreen", cls=_Commands, invoke_without_command=True)
@click.version_option(__version__, prog_name="gazescreen")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Eye-tracking research aid for telling bipolar from unipolar depression.

    With no command, opens the application.
    """
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # a windowed program has neither, and libraries write to them
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # Windows would write a pipe in its local code page, and fail on other scripts.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    start_log(ctx.invoked_subcommand or "window")
    if ctx.invoked_subcommand is None:
        from gazescreen.ui.application import run_application

        run_application()
