import sys

import pytest


def posix_only(feature):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"POSIX only: {feature}")
