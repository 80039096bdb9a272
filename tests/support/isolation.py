"""Keep tests off the network, and out of the user's own settings and workspace."""

import os
from pathlib import Path

LSL_CONFIG = Path(__file__).with_name("lsl_api.cfg")


def confine_lsl():
    # Without its file, liblsl falls back to searching the whole site.
    assert "KnownPeers = {127.0.0.1}" in LSL_CONFIG.read_text()
    os.environ["LSLAPICFG"] = str(LSL_CONFIG.resolve())


def private_environment(home):
    return {
        "GAZESCREEN_WORKSPACE": str(home / "workspace"),
        "GAZESCREEN_HOME": str(home / "account"),
        "GAZESCREEN_OPERATOR": "",
        "XDG_CONFIG_HOME": str(home / "config"),
        "XDG_DATA_HOME": str(home / "data"),
        "WAKEPY_FAKE_SUCCESS": "1",
    }
