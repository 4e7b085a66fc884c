"""Label and annotation selectors: as users write them, and in one form that can be matched and hashed."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from pydantic import ConfigDict, field_validator, model_validator

from metacontroller.model.schema import Model

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}", re.ASCII)
_VALUE = re.compile(rf"(?:{_NAME})?", re.ASCII)
_TERM = re.compile(
    r"!\s*(?P<absent>[^\s=!<>(),]+)"
    r"|(?P<key>[^\s=!<>(),]+)"
    r"(?:\s*(?P<sign>==|=|!=|<|>)\s*(?P<value>[^\s=!<>(),]*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_SIGNS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not value.isdigit():
            return False
        return int(value) > int(self.values[0]) if self.operator == "Gt" else int(value) < int(self.values[0])

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class Selector(NamedTuple):
    """Every requirement must hold, so with none it selects everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> "Selector":
        return cls(tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items())))

    def matches(self, labels: Mapping[str, str]) -> bool:
        # A plain loop, since this runs several times for each child in each sync.
        for requirement in self.requirements:  # noqa: SIM110
            if not requirement.matches(labels):
                return False
        return True

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


EVERYTHING = Selector()


def parse(text: str) -> Selector:
    """Read the form that `kubectl -l` takes."""
    requirements = []
    for term in re.split(r",(?![^(]*\))", text) if text.strip() else ():
        found = _TERM.fullmatch(term.strip())
        if not found or (found["sign"] in ("<", ">") and not found["value"].isdigit()):
            raise ValueError(f"{term.strip()!r} is not a selector: write it like a=b, a in (b,c) or !a")
        if operator := found["sign"] or found["set"]:
            values = (found["value"] or found["values"] or "").split(",")
            requirements.append(Requirement(found["key"], _SIGNS[operator], tuple(map(str.strip, values))))
        else:
            requirements.append(
                Requirement(found["key"] or found["absent"], "Exists" if found["key"] else "DoesNotExist")
            )
    return _checked(Selector(tuple(requirements)))


def _checked(selector: Selector, *, any_value: bool = False) -> Selector:
    for key, _, values in selector.requirements:
        if not _KEY.fullmatch(key):
            raise ValueError(f"{key!r} is not a valid key: use at most 63 letters, digits, '-', '_' and '.'")
        if not any_value and not all(map(_VALUE.fullmatch, values)):
            raise ValueError(
                f"a value for {key} is not a label: use at most 63 letters, digits, '-', '_' and '.'"
            )
    return selector


class Expression(Model):
    """A condition on one key."""

    key: str
    """The key that the condition is about."""
    operator: str
    """In, NotIn, Exists or DoesNotExist."""
    values: list[str] | None = None
    """The values for In and NotIn."""

    @field_validator("operator")
    @classmethod
    def _known(cls, operator: str) -> str:
        if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise ValueError("must be In, NotIn, Exists or DoesNotExist")
        return operator

    @model_validator(mode="after")
    def _values_fit(self) -> Self:
        if bool(self.values) != self.operator.endswith("In"):
            raise ValueError(f"{self.operator} takes {'no' if self.values else 'one or more'} values")
        return self


def _combine(pairs: Mapping[str, str] | None, expressions: list[Expression] | None) -> Selector:
    more = (Requirement(each.key, each.operator, tuple(each.values or ())) for each in expressions or ())
    return Selector((*Selector.of(pairs or {}).requirements, *more))


class LabelSelector(Model):
    """Selects objects by their labels. An empty one selects everything."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    match_labels: dict[str, str] | None = None
    """Labels that must have exactly these values."""
    match_expressions: list[Expression] | None = None
    """Further conditions, all of which must hold."""

    def compiled(self) -> Selector:
        return _combine(self.match_labels, self.match_expressions)

    @model_validator(mode="after")
    def _valid(self) -> Self:
        _checked(self.compiled())
        return self


class AnnotationSelector(Model):
    """Selects objects by their annotations. An empty one selects everything."""

    match_annotations: dict[str, str] | None = None
    """Annotations that must have exactly these values."""
    match_expressions: list[Expression] | None = None
    """Further conditions, all of which must hold."""

    def compiled(self) -> Selector:
        return _combine(self.match_annotations, self.match_expressions)

    @model_validator(mode="after")
    def _valid(self) -> Self:
        _checked(self.compiled(), any_value=True)
        return self


def compiled(selector: LabelSelector | AnnotationSelector | None) -> Selector:
    return selector.compiled() if selector else EVERYTHING
