"""Recognize a web page that an export has named as a workbook or a CSV file."""

import re
from pathlib import Path

from flowtool.errors import FlowtoolError
from flowtool.language import tr

_WEB_PAGE_START = re.compile(
    rb"(?is)(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)?"
    rb"(?:<(?:!doctype html|html|head|meta|body|style|table|div)[\s>]|mime-version:)"
)


def reject_web_page(path: Path, content: bytes) -> None:
    """Raise FlowtoolError if `content`, the start of the file, is HTML."""
    if _WEB_PAGE_START.match(content[:2048].replace(b"\0", b"")):  # without the zero bytes of UTF-16
        raise FlowtoolError(
            tr(
                "Cannot read {file}: it is a web page (HTML), despite its name. Open it in Excel, and use Save As to "
                "save it as an Excel workbook (.xlsx).",
                file=path.name,
            )
        )
