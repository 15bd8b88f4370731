"""A Python function's parameters as a JSON Schema, and JSON arguments as a call of that function."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError, to_json

from remit.core.caller import TaskContext
from remit.core.errors import UsageError
from remit.core.values import Json, explain, storable


class Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and a model reads every token of a schema at every step."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def type_hints(function: Callable[..., Any], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """`namespace` is where the function was declared, for annotations that name local classes."""
    target = getattr(function, "func", function)
    if not inspect.isroutine(target):
        target = type(target).__call__
    try:
        return get_type_hints(target, localns=dict(namespace), include_extras=True)
    except NameError as error:
        raise UsageError(
            f"A type hint of {target.__name__} cannot be resolved: {error}. Define the type before the tool."
        ) from None


def is_context(hint: Any) -> bool:
    origin = get_origin(hint) or hint
    return isinstance(origin, type) and issubclass(origin, TaskContext)


class Parameters:
    def __init__(
        self, tool: str, function: Callable[..., Any], hints: Mapping[str, Any], docs: Mapping[str, str]
    ) -> None:
        self.names: list[str] = []
        self.context: str | None = None
        fields: dict[str, Any] = {}
        bound = getattr(function, "keywords", {})  # What a partial has fixed is not the model's to change.
        for name, parameter in inspect.signature(function).parameters.items():
            hint = hints.get(name)
            if name in bound:
                continue
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(
                    f'Tool {tool}: "{parameter}" cannot be passed by name. Use named parameters.'
                )
            if hint is None:
                raise UsageError(f'Tool {tool}: the parameter "{name}" needs a type hint.')
            if is_context(hint) or any(map(is_context, get_args(hint))):
                self.context = name
                continue
            # Fields get neutral names, because "json", "copy" or "_id" are fine for a parameter only.
            default = parameter.default
            if name in docs:
                hint = Annotated[hint, Field(description=docs[name])]
            if isinstance(default, FieldInfo):
                hint, default = Annotated[hint, default], parameter.empty
            hint = Annotated[hint, Field(alias=name)]
            fields[f"p{len(self.names)}"] = hint if default is parameter.empty else (hint, default)
            self.names.append(name)
        try:
            config = ConfigDict(extra="forbid", allow_inf_nan=False)
            self._model = create_model(tool, __config__=config, **fields)
            self.schema: dict[str, Json] = self._model.model_json_schema(schema_generator=Untitled)
        except PydanticUserError as error:
            cause = error.message.partition(". ")[0]
            raise UsageError(f"Tool {tool}: a parameter's type has no JSON form. {cause}.") from None
        del self.schema["title"]

    def normalise(self, arguments: dict[str, Json]) -> dict[str, Json]:
        try:
            parsed = self._parse(arguments)
        except ValidationError as error:
            raise ValueError(explain(error)) from None
        # What is stored is what runs. Where a type does not survive being written and read again (a validator
        # that converts, a masked field), the arguments as proposed are the form that gives the right call.
        try:
            normal: dict[str, Json] = storable(
                parsed.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
            )
            return normal if normal == arguments or self._parse(normal) == parsed else arguments
        except (ValueError, PydanticSerializationError):
            return arguments

    def bind(self, arguments: dict[str, Json]) -> dict[str, Any]:
        parsed = self._parse(arguments)
        return {name: getattr(parsed, f"p{index}") for index, name in enumerate(self.names)}

    def _parse(self, arguments: dict[str, Json]) -> Any:
        if unknown := arguments.keys() - self.names:
            raise ValueError(
                f"there is no parameter {', '.join(sorted(unknown)[:5])}; "
                f"the parameters are: {', '.join(self.names) or 'none'}"
            )
        return self._model.model_validate_json(to_json(arguments))
