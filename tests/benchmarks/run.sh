#!/usr/bin/env bash
# Run the named benchmarks, or all of them, on a virtual display with two monitors.
set -euo pipefail
cd "$(dirname "$0")/.."
xvfb-run --auto-servernum --server-args='-screen 0 3840x1080x24 -noreset' bash -ec '
    xrandr --setmonitor operator 1920/509x1080/286+0+0 screen >/dev/null
    xrandr --setmonitor patient 1920/509x1080/286+1920+0 none >/dev/null
    python -m benchmarks.run "$@"' run "$@"
