"""Arguments that several commands share."""

import math
from pathlib import Path
from typing import Any

import click


class PositiveNumber(click.FloatRange):
    def __init__(self, below: float) -> None:
        super().__init__(0, below, min_open=True, max_open=True)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = float(super().convert(value, param, ctx))
        if math.isnan(number):
            self.fail("nan is not a number.", param, ctx)
        return number


PATH = click.Path(path_type=Path, readable=False)
session_argument = click.argument("session_path", metavar="SESSION", type=PATH)
overwrite_option = click.option("--force", is_flag=True, help="Replace what is already there.")
model_option = click.option(
    "--model", metavar="M", help="A name or folder. By default the workspace's, or `default`."
)
workspace_argument = click.argument("folder", metavar="DIR", type=PATH)
