"""Objects that a model file stores under a tag that names their class: model kinds, steps and predictors."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.serialization.json_encoder import to_json_value
from flowtool.utils.document_format import Document
from flowtool.utils.formatting import quote_value
from flowtool.utils.json_validation import prefix_errors
lazy from flowtool.engine import get_node_types, get_plugin_errors

_get_type_adapter = cache(TypeAdapter)


def make_registration_decorator[T](classes_by_tag: dict[str, Any], tag: str) -> Callable[[type[T]], type[T]]:
    """Return a class decorator that adds its class to `classes_by_tag`. It may be redefined, as in a notebook."""

    def register_class(cls: type[T]) -> type[T]:
        existing = classes_by_tag.get(tag, cls)
        if (existing.__module__, existing.__qualname__) != (cls.__module__, cls.__qualname__):
            raise ValueError(f"{tag!r} is already registered for {existing.__qualname__}")  # not translated
        classes_by_tag[tag] = cls
        return cls

    return register_class


def serialize_type_tag(tag_key: str, classes_by_tag: Mapping[str, type], value: object) -> Document:
    """Return the entries that identify the class of `value`: its tag and, for a plug-in's class, its package."""
    cls = type(value)
    tag = next((tag for tag, tagged_class in classes_by_tag.items() if tagged_class is cls), None)
    if tag is None:
        message = tr(
            "The model cannot be saved, because no plug-in has registered the class {name}.", name=cls.__name__
        )
        raise FlowtoolError(message)
    package = cls.__module__.partition(".")[0]
    return {tag_key: tag} if package == "flowtool" else {tag_key: tag, "plugin": package}


def find_tagged_class[T](tag: str, classes_by_tag: Mapping[str, type[T]], entry: Document) -> type[T]:
    """Return the class for `tag`. If there is none, the error names the plug-in that `entry` records."""
    if tag not in classes_by_tag:
        get_node_types()  # imports the plug-ins, which is too slow to do for every file
    if tag in classes_by_tag:
        return classes_by_tag[tag]
    if "plugin" not in entry:
        raise FlowtoolError(tr("{name} is unknown. It may need a newer flowtool.", name=quote_value(tag)))
    message = tr(
        "{name} needs the plug-in {plugin}. Install it or update it.",
        name=quote_value(tag),
        plugin=quote_value(str(entry["plugin"])),
    )
    raise FlowtoolError(" ".join([message, *get_plugin_errors()]))


def serialize_tagged(tag_key: str, classes_by_tag: Mapping[str, type], value: object) -> Document:
    """Return the fields of `value`, preceded by the tag of its class under `tag_key`."""
    return {**serialize_type_tag(tag_key, classes_by_tag, value), **to_json_value(value)}


def deserialize_tagged(location: str, tag_key: str, classes_by_tag: Mapping[str, type], entry: Document) -> Any:
    """Validate `entry` as the class that its `tag_key` names. `location` prefixes any error message."""
    with prefix_errors(location):
        cls: type = find_tagged_class(str(entry.get(tag_key)), classes_by_tag, entry)
        return _get_type_adapter(cls).validate_python(entry)
