"""Where this account keeps what is not in a workspace."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import platformdirs

HOME_VARIABLE = "GAZESCREEN_HOME"


def account_folder(kind: Literal["config", "data", "log"]) -> Path:
    """The system's usual place, unless `GAZESCREEN_HOME` names another. It may not exist yet."""
    if home := os.environ.get(HOME_VARIABLE):
        return Path(home) / kind
    usual: dict[str, Callable[..., Path]] = {
        "config": platformdirs.user_config_path,
        "data": platformdirs.user_data_path,
        "log": platformdirs.user_log_path,
    }
    return usual[kind]("gazescreen", appauthor=False)
