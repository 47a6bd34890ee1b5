"""The types of the matrix's values, and the base of its sections."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from orchestrator.errors import nearest
from orchestrator.kinds import KINDS

SWITCH_WORDS = {"on": "on", "true": "on", "yes": "on", "off": "off", "false": "off", "no": "off"}


def choice(what: str, choices: Iterable[str], value: Any) -> str:
    for known in choices:
        if known.lower() == str(value).lower():
            return known
    raise ValueError(f"unknown {what} '{value}'. {nearest(str(value), choices)}")


def one_of(what: str, choices: Iterable[str]) -> BeforeValidator:
    names = tuple(choices)
    enum: Any = Literal[names]
    return BeforeValidator(lambda value: choice(what, names, value), json_schema_input_type=enum)


def shaped(pattern: str, rule: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"'{value}' {rule}")
        return value

    return AfterValidator(check)


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _switch(value: Any) -> str:
    return SWITCH_WORDS.get(str(value).lower()) or choice("switch value", ("on", "off"), value)


# Other YAML readers see numbers and booleans where ours sees text, so the schema admits them.
Text = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Texts = Annotated[list[Text], BeforeValidator(listed, json_schema_input_type=list[Text] | Text)]
Switch = Annotated[str, BeforeValidator(_switch, json_schema_input_type=Literal["on", "off"] | bool)]
# Names become parts of paths, nox sessions and artifact names.
Name = Annotated[
    Text, shaped(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}", "must be at most 64 letters, digits and _ . + - characters")
]
Identifier = Annotated[str, shaped(r"[A-Za-z_][A-Za-z0-9_]*", "is not a C identifier")]
Variable = Annotated[str, shaped(r"[^=\s-][^=\s]*", "is not a variable's name")]
Define = Annotated[str, shaped(r"[A-Za-z_]\w*(\([\w, .]*\))?(=.*)?", "must be NAME or NAME=VALUE, without -D")]
Kind = Annotated[str, one_of("kind", KINDS)]
Seconds = Annotated[float, Field(gt=0, le=1e7)]
Selector = dict[str, Texts]
Selectors = Annotated[list[Selector], BeforeValidator(listed, json_schema_input_type=list[Selector] | Selector)]


class Blank(str):
    """A scalar that YAML calls null. It keeps its spelling, because a CMake value may be the word `null`."""


class Section(BaseModel):
    """A mapping in the matrix file. It refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if isinstance(data, Blank):
            return {}
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise UnknownKeyError(key, cls.model_fields)
        # A key with nothing after it, as when its items are commented out, has its default.
        return {key: value for key, value in data.items() if not isinstance(value, Blank)}


class UnknownKeyError(ValueError):
    """A key that its section of the matrix does not have."""

    def __init__(self, key: str, valid: Iterable[str]) -> None:
        super().__init__(f"unknown key '{key}'. {nearest(key, valid)}")
        self.key = key
