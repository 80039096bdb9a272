import tomllib
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def test_the_wheel_lists_every_package():
    """An editable install would hide one that is missing."""
    listed = tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "packages"
    ]
    source = PROJECT / "app"
    assert {
        ".".join(each.parent.relative_to(source).parts) for each in source.rglob("*.py")
    } <= set(listed)
