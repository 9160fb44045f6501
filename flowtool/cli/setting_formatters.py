"""How each command's messages name a node parameter. Dask workers import this module, so it has few imports."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from flowtool.language import tr

_SHARED_OPTIONS = {"memory": "--memory"}
"""The options for settings that belong to no node."""


def _quote_argument(argument: object) -> str:
    """Quote `argument` if needed. Double quotes are preferred, since they also work in cmd.exe."""
    text = str(argument)
    if re.fullmatch(r"[\w.=:/+-]+", text):
        return text
    return "'" + text.replace("'", "'\\''") + "'" if re.search(r'["$`!\\]', text) else f'"{text}"'


def _list_arguments(value: object) -> list[object]:
    """Return one argument for each item of a mapping or a list, or else `value` alone."""
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    return list(value) if isinstance(value, list | tuple) else [value]


@dataclass(frozen=True)
class ParameterAsOptionFormatter:
    """Names the command's option for a parameter, or else says that only a flow can set it."""

    options_by_parameter: Mapping[str, str]

    def __call__(self, name: str, label: str) -> str:
        option = self.options_by_parameter.get(name) or _SHARED_OPTIONS.get(name)
        return option or tr("the parameter {name} (in a flow only)", name=name)

    def format_assignment(self, name: str, value: object) -> str:
        option = self(name, "")
        if isinstance(value, bool):
            return option if value else option.replace("--", "--no-", 1)  # not translated
        return " ".join(f"{option} {_quote_argument(argument)}" for argument in _list_arguments(value))


@dataclass(frozen=True)
class ParameterAsSetOptionFormatter:
    """Names the `--set` option of `run`."""

    node_ids_by_parameter: Mapping[str, str]

    def __call__(self, name: str, label: str) -> str:
        if name in _SHARED_OPTIONS and name not in self.node_ids_by_parameter:
            return _SHARED_OPTIONS[name]
        return f"--set {self.node_ids_by_parameter.get(name, 'NODE')}.{name}="  # not translated

    def format_assignment(self, name: str, value: object) -> str:
        arguments = [json.dumps(item) if isinstance(item, bool) else str(item) for item in _list_arguments(value)]
        needs_json = isinstance(value, Mapping | list | tuple) and any(re.search(r"^[\[{]|,", a) for a in arguments)
        text = json.dumps(value, ensure_ascii=False) if needs_json else ",".join(arguments)
        return self(name, "") + _quote_argument(text)
