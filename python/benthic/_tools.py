"""Tools, made from plain functions."""

import asyncio
import functools
import inspect
import threading
import typing
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import docstring_parser
import pydantic
import pydantic.json_schema
import pydantic_core

from ._content import Content, has_image

_STOP_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Tool:
    """What the model is told of a tool, and how it is run. `tool()` makes one from a function."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema."""
    function: Callable[[str, threading.Event], Content]
    """From a call's JSON arguments to what the model reads. The event is set once nobody waits for it."""
    strict: bool = False
    """A keyword that decoding cannot enforce is refused, instead of being relaxed."""
    timeout_seconds: float | None = None

    def __call__(self, arguments: str) -> Content:
        """Runs a call that `Model.chat` returned."""
        return self.function(arguments, threading.Event())


ToolLike: TypeAlias = Tool | Callable[..., object]


class _SchemaWithoutTitles(pydantic.json_schema.GenerateJsonSchema):
    """Titles repeat the names, and would only lengthen the prompt."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def sort(self, value: dict[str, Any], parent_key: str | None = None) -> dict[str, Any]:
        return value


def _arguments_model(
    name: str, parameters: list[inspect.Parameter], notes: Mapping[str, str]
) -> type[pydantic.BaseModel]:
    # Fields have made-up names and the parameters' as aliases, since pydantic keeps names such as "schema" for itself.
    fields: dict[str, Any] = {}
    for parameter in parameters:
        field = pydantic.Field(alias=parameter.name)
        if parameter.name in notes:
            field = pydantic.Field(alias=parameter.name, description=notes[parameter.name])
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[f"field_{parameter.name}"] = (Annotated[annotation, field], default)
    return pydantic.create_model(name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)


def _validated(model: type[pydantic.BaseModel], arguments: str) -> dict[str, Any]:
    try:
        values = model.model_validate_json(arguments)
    except pydantic.ValidationError as error:
        problems = (f"{'.'.join(map(str, one['loc'])) or 'arguments'}: {one['msg']}" for one in error.errors())
        raise ValueError("; ".join(problems)) from None
    return {name.removeprefix("field_"): value for name, value in values}


async def _until_stopped(coroutine: Coroutine[Any, Any, object], stop: threading.Event) -> object:
    task = asyncio.ensure_future(coroutine)
    while not task.done() and not stop.is_set():
        await asyncio.wait([task], timeout=_STOP_POLL_SECONDS)
    task.cancel()
    return await task


def tool(
    function: Callable[..., object],
    *,
    name: str | None = None,
    description: str | None = None,
    strict: bool = False,
    timeout_seconds: float | None = None,
) -> Tool:
    """Makes a tool from a function's name, signature and docstring.

    Arguments arrive as their annotations say: dataclasses, enums, dates and whatever else pydantic reads. A parameter
    of type `threading.Event` is hidden from the model, and is set when the call times out or is cancelled; a coroutine
    is cancelled then. A result may be a text, an `Image`, or a list with both. Any other goes to the model as JSON.
    """
    described = function.func if isinstance(function, functools.partial) else function
    name = name or getattr(described, "__name__", type(described).__name__)
    docstring = docstring_parser.parse(inspect.getdoc(described) or "")
    notes = {one.arg_name: one.description for one in docstring.params if one.description}

    signature = inspect.signature(function, eval_str=True)
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    named = [
        one
        for one in signature.parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD) and one.name not in fixed
    ]
    stops = [one.name for one in named if threading.Event in (one.annotation, *typing.get_args(one.annotation))]
    try:
        model = _arguments_model(name, [one for one in named if one.name not in stops], notes)
        schema = model.model_json_schema(schema_generator=_SchemaWithoutTitles)
    except pydantic.PydanticUserError as error:
        raise TypeError(f"a parameter of the tool '{name}' has no form in JSON: {error.message}") from None
    del schema["title"]

    def call(arguments: str, stop: threading.Event) -> Content:
        values = _validated(model, arguments) | dict.fromkeys(stops, stop)
        positional = [values.pop(one.name) for one in named if one.kind is one.POSITIONAL_ONLY]
        result = function(*positional, **values)
        if inspect.iscoroutine(result):
            result = asyncio.run(_until_stopped(result, stop))
        if isinstance(result, str) or has_image(result):
            return result
        return pydantic_core.to_json(result, fallback=str).decode()

    if description is None:
        description = "\n\n".join(filter(None, (docstring.short_description, docstring.long_description)))
    return Tool(name, description, schema, call, strict, timeout_seconds)


def as_tool(given: ToolLike) -> Tool:
    return given if isinstance(given, Tool) else tool(given)
