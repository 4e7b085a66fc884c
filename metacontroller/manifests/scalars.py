"""A YAML loader that types scalars as kubectl does, so that a file means the same to both."""

import re
from collections.abc import Hashable
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"

# PyYAML's own table differs from kubectl's. It reads 2024-01-01 as a date, 1:30 as a number, and 1e3 and y as
# strings.
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": f"{_TRUE}|{_FALSE}",
    "int": r"[-+]?(0[xX][0-9a-fA-F][0-9a-fA-F_]*|0[bB][01][01_]*|0[oO][0-7][0-7_]*|0[0-7_]*|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]{1,2})?",
    "merge": r"<<",
}


class KubectlLoader(yaml.CSafeLoader):
    """Loads YAML with kubectl's types for plain scalars, and refuses a repeated key."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(_TAG + tag, re.compile(f"(?:{pattern})$")) for tag, pattern in _PLAIN_SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Build a mapping, and raise a YAML error if one of its keys is repeated."""
        # kubectl keeps the last value of a repeated key. If a `---` is missing, that silently loses a whole
        # object.
        keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if key.value in keys:
                    problem = f"the key {key.value} is repeated: remove one, or put `---` between two objects"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                keys.add(key.value)
        return super().construct_mapping(node, deep)


def _integer(_: KubectlLoader, node: yaml.ScalarNode) -> int:
    digits = node.value.replace("_", "")
    is_octal = re.fullmatch(r"[-+]?0[0-7]+", digits)
    return int(digits, 8 if is_octal else 0)


def _number(_: KubectlLoader, node: yaml.ScalarNode) -> float:
    # kubectl converts YAML to JSON, which turns 30.0 into 30. Do the same, so that an integer field accepts
    # it.
    number = float(node.value.replace("_", ""))
    return int(number) if number.is_integer() else number


KubectlLoader.add_constructor(_TAG + "bool", lambda _, node: node.value in _TRUE.split("|"))
KubectlLoader.add_constructor(_TAG + "int", _integer)
KubectlLoader.add_constructor(_TAG + "float", _number)
