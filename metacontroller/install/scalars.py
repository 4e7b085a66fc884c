"""A YAML loader that types scalars as kubectl does, so that a file means the same to both."""

import re
from collections.abc import Hashable
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"

# PyYAML's own table would make a date of 2024-01-01, a number of 1:30, and strings of 1e3 and y.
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
        """Build a mapping, unless one of its keys is repeated."""
        # kubectl lets the last one win, which silently loses a whole object where a `---` is missing.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if key.value in seen:
                    problem = f"the key {key.value} is repeated: remove one, or put `---` between two objects"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _integer(_: KubectlLoader, node: yaml.ScalarNode) -> int:
    digits = node.value.replace("_", "")
    is_octal = re.fullmatch(r"[-+]?0[0-7]+", digits)
    return int(digits, 8 if is_octal else 0)


def _number(_: KubectlLoader, node: yaml.ScalarNode) -> float:
    # On its way through JSON, kubectl's 30.0 becomes 30, which an integer field accepts.
    number = float(node.value.replace("_", ""))
    return int(number) if number.is_integer() else number


KubectlLoader.add_constructor(_TAG + "bool", lambda _, node: node.value in _TRUE.split("|"))
KubectlLoader.add_constructor(_TAG + "int", _integer)
KubectlLoader.add_constructor(_TAG + "float", _number)
