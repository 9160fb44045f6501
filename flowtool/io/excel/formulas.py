"""Report formulas without a saved result, as in a workbook that a library wrote and Excel never opened."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from flowtool.corrections import Correction
from flowtool.language import tr_plural

_FORMULA = rb"<f(?:[^<>]*/>|[^<>]*>[^<]*</f>)"
# A formula whose result is empty text has t="str" and an empty value.
_FORMULA_WITHOUT_RESULT = re.compile(
    rb'<c (?![^<>]*t="str"[^<>]*>%b<v)[^<>]*>%b(?:<v ?/>|<v></v>)?</(?![vf])' % (_FORMULA, _FORMULA)
)


def count_formulas_without_results(xml: bytes) -> int:
    return len(_FORMULA_WITHOUT_RESULT.findall(xml)) if b"f" in xml and b"<f" in xml else 0


def describe_formulas_without_results(
    path: Path, sheet_name: str, counts_by_member: Mapping[str, int]
) -> list[Correction]:
    """Return a warning if the archive member of the sheet has a count in `counts_by_member`."""
    if not any(counts_by_member.values()):
        return []
    member = find_sheet_member(path, sheet_name)
    if not (count := sum(count for name, count in counts_by_member.items() if member in (None, Path(name).name))):
        return []
    message = tr_plural(
        "{count:,} formula has no saved result and was read as missing. Open the workbook in Excel and save it again.",
        "{count:,} formulas have no saved result and were read as missing. Open the workbook in Excel and save it "
        "again.",
        count,
    )
    return [Correction(message, is_warning=True)]


def find_sheet_member(path: Path, sheet_name: str) -> str | None:
    """Return the file name of the sheet in the archive, or None if the archive has an unusual layout."""
    try:
        with zipfile.ZipFile(path) as archive:
            workbook, relationships = (
                ElementTree.fromstring(archive.read(name)) for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
            )
    except KeyError, ElementTree.ParseError:
        return None
    targets = {entry.get("Id"): entry.get("Target", "") for entry in relationships}  # not translated
    sheets = (sheet for sheet in workbook.iterfind(".//{*}sheet") if sheet.get("name") == sheet_name)
    ids = (value for sheet in sheets for key, value in sheet.items() if key.endswith("}id"))
    return next((Path(targets[value]).name for value in ids if value in targets), None)
