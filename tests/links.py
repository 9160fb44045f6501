"""File links for tests."""

import sys

import pytest


def create_link(link, target, method="symlink_to"):
    """Link to `target`. Skip the test on a Windows account that may not create symbolic links."""
    try:
        getattr(link, method)(target)
    except OSError:
        if sys.platform != "win32":
            raise
    if sys.platform == "win32" and not link.exists():
        pytest.skip("symbolic links need Developer Mode on Windows")
