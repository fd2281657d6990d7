"""Builds flowfit with maturin, after copying plotly.js into the package.

The HTML report embeds that one script. Plotly's Python package, which ships it, is over ten times
its size, so only the build needs the package.
"""

import os
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import maturin
from maturin import (  # noqa: F401
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

_Settings = Mapping[str, Any] | None
_PLOTLY = Path("src/flowfit/reports/templates/plotly")

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_wheel(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    _copy_plotly()
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    _copy_plotly()
    return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))


def _copy_plotly() -> None:
    """The script and its licence."""
    files = distribution("plotly").files or []
    _PLOTLY.mkdir(exist_ok=True)
    for pattern in ("plotly/package_data/plotly.min.js", "*.dist-info/licenses/LICENSE.txt"):
        (file,) = (each for each in files if each.match(pattern))
        copy, content = _PLOTLY / file.name, file.read_binary()
        # A flowfit that is installed from this folder may be reading it.
        if not copy.exists() or copy.read_bytes() != content:
            copy.write_bytes(content)
