"""Conversion of Weka's older XML flow format (.kfml) to the structure of a .kf file.

The XML is untrusted: entities are refused, no external resource is read, and class names remain strings.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.parsers import expat

from flowtool import prep
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.options import get_simple_class_name, join_options
from flowtool.language import tr

_MAX_DEPTH = 64
_MAX_ELEMENTS = 150_000
_MAX_ATTRIBUTE_DECLARATIONS = 32
"""The parser visits every declared attribute for each element."""
_BEAN_PACKAGE = "weka.gui.beans."
_IGNORED_PROPERTIES = "visual", "beanContext", "name", "customName"
_ALGORITHM_KEYS = {  # not translated
    "Loader": "loader",
    "Saver": "saver",
    "Filter": "filter",
    "Classifier": "classifier",
    "Clusterer": "clusterer",
    "Associator": "associator",
}
_RENAMED_PROPERTIES = {
    "folds": "numFolds",
    "filename": "file",
    "directory": "outputDirectory",
    "prefix": "filenamePrefix",
    "includeRelationName": "includeRelationNameInFilename",
    "appendPredictedProbabilities": "appendProbabilities",
}


@dataclass(slots=True)
class _JavaObject:
    name: str
    java_class: str
    is_null: bool
    text_parts: list[str] = field(default_factory=list)
    children: list[_JavaObject] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "" if self.children else "".join(self.text_parts)

    def get_child(self, name: str) -> _JavaObject:
        return next((child for child in self.children if child.name == name), _JavaObject(name, "", True))

    def iter_descendants(self, bean_class: str) -> Iterator[_JavaObject]:
        pending = [self]
        while pending:
            if (current := pending.pop()).java_class == _BEAN_PACKAGE + bean_class:
                yield current
            pending += reversed(current.children)


def _parse_xml(text: str) -> _JavaObject:
    stack, declaration_count, element_count = [_JavaObject("", "", False)], 0, 0

    def start_element(_tag: str, attributes: dict[str, str]) -> None:
        nonlocal element_count
        if (element_count := element_count + 1) > _MAX_ELEMENTS:
            raise FlowtoolError(tr("it has over {maximum:,} XML elements, which is too many.", maximum=_MAX_ELEMENTS))
        if len(stack) > _MAX_DEPTH:
            raise FlowtoolError(tr("its XML elements are nested over {maximum} levels deep.", maximum=_MAX_DEPTH))
        element = _JavaObject(attributes.get("name", ""), attributes.get("class", ""), attributes.get("null") == "yes")
        stack[-1].children.append(element)
        stack.append(element)

    def reject_declaration(*_: object) -> NoReturn:
        raise FlowtoolError(tr("it declares XML entities or attributes that Weka's flows do not have."))

    def count_attribute_declaration(*_: object) -> None:
        nonlocal declaration_count
        if (declaration_count := declaration_count + 1) > _MAX_ATTRIBUTE_DECLARATIONS:
            reject_declaration()

    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = start_element, lambda _: stack.pop()
    parser.CharacterDataHandler = lambda data: stack[-1].text_parts.append(data)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = reject_declaration
    parser.AttlistDeclHandler = count_attribute_declaration
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        message = tr(
            "not valid XML at line {line} ({reason}).", line=error.lineno, reason=expat.ErrorString(error.code)
        )
        raise FlowtoolError(message) from None
    return stack[0].children[0]


def convert_kfml(text: str, max_steps: int) -> dict[str, Any]:
    """Return the .kf content for the XML `text`, with at most `max_steps` + 1 steps. Groups of steps are flattened."""
    root = _parse_xml(text)
    if root.name != "__root__":
        return {}
    instances = {
        instance.get_child("id").text.strip(): instance
        for instance in root.iter_descendants("BeanInstance")
        if instance.get_child("bean").java_class != f"{_BEAN_PACKAGE}MetaBean"
    }
    steps = {key: _convert_step(instances[key]) for key in list(instances)[: max_steps + 1]}
    names = prep.make_unique_names([step["properties"]["name"] for step in steps.values()], [])
    names_by_id = dict(zip(steps, names, strict=True))
    for key, step in steps.items():
        step["properties"]["name"] = names_by_id[key]
    for link in root.iter_descendants("BeanConnection"):
        source, target, connection_type = (
            link.get_child(key).text.strip() for key in ("source_id", "target_id", "eventname")
        )
        if source in steps:
            steps[source]["connections"].setdefault(connection_type, []).append(names_by_id.get(target, f"#{target}"))
    return {"steps": list(steps.values())}


def _convert_step(instance: _JavaObject) -> dict[str, Any]:
    bean = instance.get_child("bean")
    step_type, properties = bean.java_class.removeprefix(_BEAN_PACKAGE), dict[str, Any]()
    default_name = get_simple_class_name(step_type)
    algorithm_key = _ALGORITHM_KEYS.get(step_type)
    for child in bean.children:
        if algorithm_key and child.name in ("wrappedAlgorithm", algorithm_key) and not child.is_null:
            properties[algorithm_key] = _convert_algorithm(child)
            default_name = get_simple_class_name(child.java_class)
        elif not (child.is_null or child.children or child.name in _IGNORED_PROPERTIES):
            properties[_RENAMED_PROPERTIES.get(child.name, child.name)] = child.text
    if (index := properties.pop("classValueIndex", "").strip()[:9]).isdecimal():
        properties.setdefault("classValue", f"/{int(index) + 1}")
    return {
        "class": f"weka.knowledgeflow.steps.{step_type}" if step_type != bean.java_class else step_type,
        "properties": properties | {"name": instance.get_child("custom_name").text.strip() or default_name},
        "connections": {},
        "coordinates": ",".join(instance.get_child(axis).text.strip() for axis in "xy"),
    }


def _convert_algorithm(algorithm: _JavaObject) -> dict[str, str]:
    settings = {child.name: child.text for child in algorithm.children if not (child.is_null or child.children)}
    # The entries of an array are named by their index, in any order.
    entries = sorted(algorithm.get_child("options").children, key=lambda entry: (len(entry.name), entry.name))
    tokens = [entry.text for entry in entries]
    while tokens and not tokens[-1]:
        tokens.pop()
    file_path = settings.pop("file", "")
    return settings | {"class": algorithm.java_class, "filePath": file_path, "options": join_options(tokens)}
