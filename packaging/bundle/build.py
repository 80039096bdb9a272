"""Build the desktop bundle into dist/. Run it where `pip install ".[bundle]"` was run."""

import shutil
import sys
from pathlib import Path

import PyInstaller.__main__
from licences import write_licences

HERE = Path(__file__).parent
PROJECT = HERE.parents[1]
BUNDLE = PROJECT / "dist" / "gazescreen"
WORK = PROJECT / "build" / "bundle"


def main() -> None:
    places = ["--distpath", str(BUNDLE.parent), "--workpath", str(WORK)]
    PyInstaller.__main__.run([str(HERE / "gazescreen.spec"), "--noconfirm", "--clean", *places])
    sources = (WORK / "gazescreen" / "sources.txt").read_text(encoding="utf-8").splitlines()
    write_licences(sources, BUNDLE / "licences")
    if sys.platform == "linux":
        for file in (HERE / "add-launcher.sh", PROJECT / "stimuli" / "icon.png"):
            shutil.copy(file, BUNDLE)
    print(f"Built {BUNDLE}")


if __name__ == "__main__":
    main()
