"""Weka's SetVariables steps as flow variables."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from flowtool.engine.variables import validate_variables
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.document import WekaStep
from flowtool.language import tr

_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_MAX_SUBSTITUTED_CHARACTERS = 1_000_000
_TEMPLATE_KEYS = "name", "noteText", "filePath", "prefix", "filenamePrefix", "varsInternalRep", "dynamicVarsInternalRep"
"""The properties that keep their references: names, and the parts of paths that remain variable in flowtool."""


def parse_variable_definitions(text: str) -> dict[str, str]:
    entries = (entry.partition("@v@v") for entry in text.split("@@vv@@"))
    return {name.strip(): value.strip() for name, _, value in entries if name.strip()}


def collect_variables(steps: Sequence[WekaStep]) -> dict[str, str]:
    """Return the values that SetVariables steps define. An undefined variable that is a loader's path is empty."""
    variables: dict[str, str] = {}
    for step in steps:
        if match := re.fullmatch(r"\$\{(\w+)\}", step.settings.get_nested("loader").get_string("filePath")):
            variables.setdefault(match[1], "")
        if step.step_type == "SetVariables":
            variables |= parse_variable_definitions(step.settings.get_string("varsInternalRep"))
    return variables


def select_flow_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the `variables` whose names flowtool allows. Weka also allows periods."""
    return validate_variables({name: value for name, value in variables.items() if re.fullmatch(r"\w+", name)})


class VariableSubstitution:
    """Replaces references by the values of `variables`, up to a total length. Undefined references remain."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables, self._character_count = variables, 0

    def substitute_text(self, text: str) -> str:
        return _REFERENCE.sub(self._get_value, text)

    def substitute_step(self, step: WekaStep) -> WekaStep:
        return step.model_copy(update={"properties": self._substitute_properties(step.properties, depth=1)})

    def _substitute_properties(self, properties: Mapping[str, Any], depth: int) -> dict[str, Any]:
        result = dict(properties)
        # Only the database's dialect can quote a value in a query, so a query keeps its references too.
        for key, value in () if "Database" in str(properties.get("class")) else properties.items():  # not translated
            if isinstance(value, str) and key not in _TEMPLATE_KEYS:
                result[key] = self.substitute_text(value)
            elif isinstance(value, dict) and depth:
                result[key] = self._substitute_properties(value, depth - 1)
        return result

    def _get_value(self, match: re.Match[str]) -> str:
        value = self._variables.get(match[1], match[0])
        self._character_count += len(value)
        if self._character_count > _MAX_SUBSTITUTED_CHARACTERS:
            maximum = f"{_MAX_SUBSTITUTED_CHARACTERS:,}"
            raise FlowtoolError(tr("its variables expand to over {maximum} characters.", maximum=maximum))
        return value
