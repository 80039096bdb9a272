"""Build the desktop bundle into dist/. Run it where `pip install ".[bundle]"` was run."""

import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import PyInstaller.__main__
from packaging.requirements import Requirement

HERE = Path(__file__).parent
PROJECT = HERE.parents[1]
BUNDLE = PROJECT / "dist" / "gazescreen"
NOTICE_WORDS = ("licen", "copying", "notice")
QT_NOTICE = (
    "Qt and PySide6 are used, unchanged, under the GNU LGPL version 3. They are separate files in "
    "_internal/PySide6, which you may replace. Their source is at https://download.qt.io/."
)


def dependencies(
    name: str, found: dict[str, metadata.Distribution]
) -> dict[str, metadata.Distribution]:
    distribution = metadata.distribution(name)
    if distribution.name not in found:
        found[distribution.name] = distribution
        for needed in map(Requirement, distribution.requires or []):
            if needed.marker is None or needed.marker.evaluate({"extra": ""}):
                dependencies(needed.name, found)
    return found


def copy_python_licences(folder: Path) -> list[str]:
    lines = []
    found = dependencies("gazescreen", {"PyInstaller": metadata.distribution("pyinstaller")})
    for name, distribution in sorted(found.items()):
        about = distribution.metadata
        licence = about.get("License-Expression") or about.get("License") or "see its folder"
        lines.append(f"{name} {distribution.version}: {licence.splitlines()[0]}")
        for file in distribution.files or []:
            if any(word in str(file).lower() for word in NOTICE_WORDS) and ".py" not in file.suffix:
                target = folder / name / "-".join(file.parts[1:])
                target.parent.mkdir(exist_ok=True)
                shutil.copy(file.locate(), target)
    for own in (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)):
        if (own / "LICENSE.txt").exists():
            shutil.copy(own / "LICENSE.txt", folder / "Python.txt")
    return lines


def copy_debian_licences(folder: Path) -> list[str]:
    """For the system libraries that PyInstaller copied in."""
    patterns = [f"*/{library.name}" for library in (BUNDLE / "_internal").glob("lib*.so*")]
    owners = subprocess.run(["dpkg-query", "-S", *patterns], capture_output=True, text=True).stdout
    packages = sorted({line.split(":")[0] for line in owners.splitlines()})
    shutil.copytree("/usr/share/common-licenses", folder / "system")
    for package in packages:
        notice = Path("/usr/share/doc", package, "copyright")
        if notice.exists():
            shutil.copy(notice, folder / "system" / package)
    return [f"{package}: see system/" for package in packages]


def main() -> None:
    places = ["--distpath", str(BUNDLE.parent), "--workpath", str(PROJECT / "build" / "bundle")]
    PyInstaller.__main__.run([str(HERE / "gazescreen.spec"), "--noconfirm", *places])
    licences = BUNDLE / "licences"
    licences.mkdir()
    for text in HERE.glob("*GPL-3.txt"):  # PySide6's wheel carries neither
        shutil.copy(text, licences)
    lines = [QT_NOTICE, "", *copy_python_licences(licences)]
    if shutil.which("dpkg-query"):
        lines += copy_debian_licences(licences)
    (licences / "README.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    shutil.copytree(PROJECT / "docs", BUNDLE / "docs")
    shutil.copy(PROJECT / "README.md", BUNDLE)
    if sys.platform == "linux":
        for file in (HERE / "add-launcher.sh", PROJECT / "stimuli" / "icon.png"):
            shutil.copy(file, BUNDLE)
    print(f"Built {BUNDLE}")


if __name__ == "__main__":
    main()
