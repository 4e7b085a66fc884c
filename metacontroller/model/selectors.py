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
_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^(]*\))")
_SIGNS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Requirement(NamedTuple):
    """One condition of a selector, on one key."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether these labels meet the condition."""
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
        bound = int(self.values[0])
        return int(value) > bound if self.operator == "Gt" else int(value) < bound

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class Selector(NamedTuple):
    """Selects objects by labels or annotations. All requirements must hold, so with none it selects all."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> "Selector":
        """The selector that asks for exactly these values."""
        return cls(tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items())))

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether these labels meet every requirement."""
        # A plain loop, since this runs several times for each child in each sync.
        for requirement in self.requirements:  # noqa: SIM110
            if not requirement.matches(labels):
                return False
        return True

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


EVERYTHING = Selector()


def parse(text: str) -> Selector:
    """Read a selector in the form that `kubectl -l` takes, or raise ValueError."""
    if not text.strip():
        return EVERYTHING
    terms = _COMMA_OUTSIDE_PARENTHESES.split(text)
    requirements = tuple(_parse_term(term.strip()) for term in terms)
    return _checked(Selector(requirements))


def _parse_term(term: str) -> Requirement:
    match = _TERM.fullmatch(term)
    if not match or (match["sign"] in ("<", ">") and not match["value"].isdigit()):
        raise ValueError(f"{term!r} is not a selector: write it like a=b, a in (b,c) or !a")
    if match["absent"]:
        return Requirement(match["absent"], "DoesNotExist")
    operator = match["sign"] or match["set"]
    if not operator:
        return Requirement(match["key"], "Exists")
    listed = match["value"] or match["values"] or ""
    values = tuple(value.strip() for value in listed.split(","))
    return Requirement(match["key"], _SIGNS[operator], values)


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
    requirements = list(Selector.of(pairs or {}).requirements)
    for expression in expressions or ():
        requirements.append(Requirement(expression.key, expression.operator, tuple(expression.values or ())))
    return Selector(tuple(requirements))


class LabelSelector(Model):
    """Selects objects by their labels. An empty one selects everything."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    match_labels: dict[str, str] | None = None
    """Labels that must have exactly these values."""
    match_expressions: list[Expression] | None = None
    """Further conditions, all of which must hold."""

    def compiled(self) -> Selector:
        """Convert to a Selector, which can be matched against labels."""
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
        """Convert to a Selector, which can be matched against annotations."""
        return _combine(self.match_annotations, self.match_expressions)

    @model_validator(mode="after")
    def _valid(self) -> Self:
        _checked(self.compiled(), any_value=True)
        return self


def compiled(selector: LabelSelector | AnnotationSelector | None) -> Selector:
    """Convert an optional selector to a Selector. A missing one selects everything."""
    return selector.compiled() if selector else EVERYTHING
