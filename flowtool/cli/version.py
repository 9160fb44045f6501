"""The output of `flowtool --version`. Reading package metadata is slow, so this module loads lazily."""

from importlib.metadata import version


def format_version() -> str:
    return f"flowtool {version('flowtool')}"  # not translated
