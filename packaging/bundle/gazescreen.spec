# PyInstaller's recipe. `build.py` runs it.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules

import gazescreen
from gazescreen.common.files import STIMULI_DIR

DATA_PACKAGES = ["gazescreen_models", "gazescreen_stimuli"]
ICON = None if sys.platform == "linux" else str(STIMULI_DIR / "icon.png")

analysis = Analysis(
    [str(Path(gazescreen.__file__).with_name("__main__.py"))],
    # Commands and pages are imported by name, and pylsl finds its library by path.
    hiddenimports=[
        *collect_submodules("gazescreen", lambda name: ".training." not in f"{name}."),
        *DATA_PACKAGES,
    ],
    binaries=collect_dynamic_libs("pylsl", search_patterns=["*lsl*.dll", "*lsl*.dylib", "*lsl*.so*"]),
    datas=[each for package in DATA_PACKAGES for each in collect_data_files(package)],
    excludes=["gazescreen.training", "matplotlib", "sklearn", "tkinter", "torch"],
)
archive = PYZ(analysis.pure)
# A windowed program cannot print, so Windows and macOS get a second one for the commands.
consoles = {"gazescreen": True}
if sys.platform != "linux":
    consoles = {"gazescreen-app": False, **consoles}
programs = [
    EXE(archive, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=ICON)
    for name, console in consoles.items()
]
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="gazescreen")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="gazescreen.app",
        icon=ICON,
        version=gazescreen.__version__,
        info_plist={"NSHighResolutionCapable": True, "LSBackgroundOnly": False},
    )
