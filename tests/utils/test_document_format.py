import pytest

from flowtool.errors import FlowtoolError
from flowtool.utils.document_format import DocumentFormat
from flowtool.utils.json_validation import prefix_errors

TOY_FORMAT = DocumentFormat(
    "toy",
    version=3,
    migrations={
        1: lambda document: {"format": "toy", "color": document["colour"]},
        2: lambda document: {"format": "toy", "colors": [document["color"]]},
    },
)


@pytest.mark.parametrize(
    "content", [{"version": 1, "colour": "red"}, {"version": 2, "color": "red"}, {"version": 3, "colors": ["red"]}]
)
def test_every_version_is_upgraded_to_the_current_one(content):
    assert TOY_FORMAT.upgrade({"format": "toy", **content}) == {**TOY_FORMAT.header, "colors": ["red"]}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], 'it lacks "format": "toy"'),
        ({"format": "flowtool-flow", "version": 1}, "this is not toy, but a flow"),
        ({"format": "toy"}, "version: it is missing"),
        ({"format": "toy", "version": 0}, "version: it should be greater than or equal to 1"),
        ({"format": "toy", "version": 4}, "its version is 4, from a newer flowtool; this one reads up to 3"),
        ({"format": "toy", "version": 1}, "not a valid version 1 file"),
    ],
)
def test_invalid_document_is_rejected(document, message):
    with pytest.raises(FlowtoolError, match=message), prefix_errors("toy.json"):
        TOY_FORMAT.upgrade(document)


def test_format_requires_a_migration_from_every_earlier_version():
    with pytest.raises(ValueError, match="one migration per version below 3"):
        DocumentFormat("toy", version=3, migrations={2: dict})
