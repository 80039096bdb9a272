#!/bin/sh
# Put this bundle in the account's applications menu.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
menu=${XDG_DATA_HOME:-$HOME/.local/share}/applications
mkdir -p "$menu"
cat >"$menu/gazescreen.desktop" <<ENTRY
[Desktop Entry]
Type=Application
Name=gazescreen
Comment=Eye-tracking research aid for telling bipolar from unipolar depression
Exec="$here/gazescreen"
Icon=$here/icon.png
Terminal=false
Categories=Science;MedicalSoftware;
ENTRY
echo "Added $menu/gazescreen.desktop"
