"""What the manual shows, a fact a line. `python -m tests.surface` writes it to surface.txt.

Each parameter, field, flag and choice has a line of its own, so that an addition changes no other line.
`Manual` has the rule for what counts as shown.
"""

import dataclasses
import inspect
import pkgutil
import re
import sys
import types
import typing
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from typer.main import get_command

import remit
from remit.cli import app
from remit.config import builtin, toml
from remit.core import messages, model, status, tool
from remit.server import create_app
from remit.tools.mcp.settings import ServerSettings
from remit.tools.settings import ToolSettings

ROOT = Path(__file__).parent.parent
SNAPSHOT = ROOT / "tests/surface.txt"
HEADER = """\
# What remit's manual shows, and so has to keep working. What is not here may change in any release.
# Written by `python -m tests.surface`. In a signature, #2 is a position, and a name without one is a keyword.
# A type with no line "is a class" is only given out: the members listed are public, but its name is not.
"""

OPAQUE = {"Carrier", "FunctionTool", "Reranker", "Store", "Tool", "ToolSource"}
"""Types whose values are only passed along."""

MADE_BY_REMIT = {"Episode", "Intent", "Memories", "Pattern", "Progress", "Project", "Result", "TaskService"}
MADE_BY_REMIT |= {"Decision", "GatedTask", "Outcome", "Simulation", "Situation"}
"""Their constructors are not public."""

OUR_OWN = {"GatedTask": {"agent", "created", "run"}, "Request": {"replace"}}
"""Members for remit's other modules, whose names the manual uses for something else."""

CHOICES = {
    "remit.Event": remit.Event,
    "remit.Rule": remit.Rule,
    "remit.Status": remit.Status,
    "Effect": tool.Effect,
    "Handling": tool.Handling,
    "Origin": messages.Origin,
    "SuspendReason": status.SuspendReason,
    "Part": get_args(messages.Part)[0],
    "Role": model.Role,
    "StopReason": status.StopReason,
}
"""Sets that may grow. Each is listed once, and elsewhere shown by its name."""


EVENTS = {event: event.model_fields["kind"].default for event in get_args(remit.Event)}


class Manual:
    """What is written as code, in a span or a fenced block, in the README or a page under docs/.

    A thing is listed if the manual has its name, and what it belongs to is listed: a member needs its class,
    a flag its command, and a JSON field a route that carries it. A class is also listed if a listed signature
    names it. Required and positional arguments go with their function, since examples need not name them.
    Names are matched as text, so a member may be listed for the sake of another with the same name.
    """

    def __init__(self, pages):
        fence, span = re.compile(r"^ *```\w*\n(.*?)^ *```", re.M | re.S), re.compile(r"`([^`]+)`")
        prose = [fence.sub("", page) for page in pages]
        spans = [" ".join(each.split()) for page in prose for each in span.findall(page)]
        self.code = "\n".join([*spans, *(block for page in pages for block in fence.findall(page))])
        self.words = set(re.findall(r"\w+", self.code)) | set(re.findall(r"[\w-]+", self.code))
        used = re.findall(r"""[."'](\w+)|(\w+)(?:\(| ?=)""", self.code)
        flags = {
            word.removeprefix("--no-").lstrip("-").replace("-", "_")
            for word in self.words
            if word[:2] == "--"
        }
        self.members = {name for pair in used for name in pair} | set(spans) | flags
        """Words used as a member or a keyword, or alone. `--max-cost` and `max_cost` are one."""
        self.lines = [set(span.findall(line)) for page in prose for line in page.splitlines()]

    @classmethod
    def of(cls, root):
        """Without the architecture page, which names the insides."""
        pages = [root / "README.md", *(root / "docs").glob("*.md")]
        return cls([page.read_text("utf-8") for page in pages if page.name != "architecture.md"])

    def has_member(self, owner, name):
        """Events have many fields with common names, so theirs count only on a line with their kind."""
        if owner in EVENTS and name not in ("kind", "seq", "at"):
            return any({EVENTS[owner], name} <= line for line in self.lines)
        return name in self.members

    def has_route(self, path):
        """The manual shortens routes, as in `.../messages`, so each part counts by itself."""
        parts = [part for part in path.split("/") if part and not part.startswith("{")]
        return all(re.search(rf"/{re.escape(part)}(?![\w-])", self.code) for part in parts)


def public_modules():
    """`remit`, and each package directly under it that has an `__all__`."""
    packages = (f"remit.{each.name}" for each in pkgutil.iter_modules(remit.__path__) if each.ispkg)
    return [remit, *(module for module in map(import_module, packages) if hasattr(module, "__all__"))]


class Library:
    def __init__(self, manual):
        self.manual = manual
        self.exported = {
            f"{module.__name__}.{name}": getattr(module, name)
            for module in public_modules()
            for name in sorted(module.__all__)
        }
        self.classes = {kind.__name__: kind for kind in self.exported.values() if inspect.isclass(kind)}
        self.reached = []

    def lines(self):
        first_names = {}
        for name, value in self.exported.items():
            first = first_names.setdefault(id(value), name)
            if name.rpartition(".")[2] not in self.manual.words:
                continue
            if first != name:
                yield f"{name} is {first}"
            elif name not in CHOICES:
                yield from self.describe(name, value)
        for name, choices in CHOICES.items():
            for choice in get_args(choices):
                if EVENTS.get(choice, getattr(choice, "__name__", choice)) in self.manual.words:
                    yield f"{name} includes {self.show(choice)}"
        given_out = []
        for kind in self.reached:  # The list grows as it is read.
            if id(kind) not in first_names or kind.__name__ not in self.manual.words:
                name = first_names.get(id(kind), kind.__name__)
                given_out.append(list(self.members(name, kind, constructs=False)))
        yield from (line for lines in sorted(given_out) for line in lines)

    def describe(self, name, value):
        if isinstance(value, tool.Tool):
            yield f"{name} is a tool"
        elif get_origin(value):
            yield f"{name} = {self.show(value)}"
        elif inspect.isclass(value):
            bases = [base.__name__ for base in value.__mro__[1:] if self.is_public_base(base)]
            yield f"{name} is a class"
            yield from (f"{name} is a {base}" for base in bases)
            yield from self.members(name, value, constructs=value.__name__ not in MADE_BY_REMIT)
        else:
            yield from self.signature(name, value)

    def is_public_base(self, base):
        is_builtin = base.__module__ == "builtins" and base not in (object, BaseException, dict)
        return is_builtin or self.classes.get(base.__name__) is base

    def members(self, name, kind, constructs):
        if kind.__name__ in OPAQUE:
            return
        bases = [base for base in kind.__mro__ if base.__module__.startswith("remit")]
        seen = set(OUR_OWN.get(kind.__name__, ()))
        for base in getattr(kind, "__orig_bases__", ()):
            if get_origin(base) is list:
                yield f"{name} is a {self.show(base)}"

        def is_new(member):
            fresh = not member.startswith(("_", "model_config")) and member not in seen
            seen.add(member)
            return fresh and self.manual.has_member(kind, member)

        if issubclass(kind, BaseModel):
            for member, field in kind.model_fields.items():
                default = "" if field.is_required() else " = ..." if field.default_factory else None
                if is_new(member):
                    shown = self.default(field.default) if default is None else default
                    yield f"{name}.{member}: {self.show(field.annotation)}{shown}"
        elif constructs and inspect.isfunction(kind.__init__) and not typing.is_typeddict(kind):
            yield from self.parameters(name, kind.__init__)
        for base in bases:
            for member, hint in inspect.get_annotations(base).items():
                if is_new(member):
                    yield f"{name}.{member}: {self.show(hint)}"
            for member, hint in self.assigned(base):
                if is_new(member):
                    yield f"{name}.{member}" + (f": {self.show(hint)}" if hint else "")
            for member in filter(is_new, vars(base)):
                value = vars(base)[member]
                if getter := getattr(value, "fget", None) or getattr(value, "func", None):
                    settable = " (settable)" if getattr(value, "fset", None) else ""
                    yield f"{name}.{member}: {self.show(getter.__annotations__['return'])}{settable}"
                elif callable(value := getattr(value, "__func__", value)):
                    yield from self.signature(f"{name}.{member}", value)

    def assigned(self, kind):
        """The attributes that its constructor sets, each with its type if it is given there."""
        if setup := vars(kind).get("__post_init__" if dataclasses.is_dataclass(kind) else "__init__"):
            names = self.classes | vars(sys.modules[kind.__module__])
            pattern = r"\bself\.([a-z]\w*)(?=(?:, self\.\w+)*(?:: (.*?))? = )"
            for member, hint in re.findall(pattern, inspect.getsource(setup)):
                yield member, hint and eval(hint, names)

    def signature(self, name, function):
        returns = self.show(inspect.signature(function).return_annotation)
        yield f"{name}() -> {returns}{' (async)' * inspect.iscoroutinefunction(function)}"
        yield from self.parameters(name, function)

    def parameters(self, name, function):
        given = inspect.signature(function).parameters.values()
        for place, each in enumerate((each for each in given if each.name not in ("self", "cls")), 1):
            hint, is_option = (
                each.annotation,
                each.kind is each.KEYWORD_ONLY and each.default is not each.empty,
            )
            if get_origin(hint) is typing.Unpack and (keys := get_args(hint)[0]) is not remit.TaskOptions:
                for key, value in keys.__annotations__.items():
                    if key in self.manual.members:
                        yield f"{name}({key}: {self.show(value)} = ...)"
            elif hint is not typing.Never and (not is_option or each.name in self.manual.members):
                mark = {each.KEYWORD_ONLY: "", each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}
                default = "" if each.default is each.empty else self.default(each.default)
                yield f"{name}({mark.get(each.kind, f'#{place} ')}{each.name}: {self.show(hint)}{default})"

    def default(self, value):
        return f" = {value!r}" if isinstance(value, str | int | float | tuple | None) else " = ..."

    def show(self, hint):
        """A type, in words that are the same on every Python. It notes each of remit's classes in it."""
        origin, arguments = get_origin(hint), get_args(hint)
        if isinstance(hint, str | typing.ForwardRef):
            return getattr(hint, "__forward_arg__", hint)
        if isinstance(hint, list):
            return f"[{', '.join(map(self.show, hint))}]"
        if origin is Annotated:
            return self.show(arguments[0])
        if origin in (typing.Union, types.UnionType, Literal):
            return self.alternatives(arguments, repr if origin is Literal else self.show)
        if origin is Callable and arguments[0] == ...:
            return f"Callable[..., {self.show(arguments[1])}]"
        if origin:
            return f"{self.show(origin)}[{', '.join(map(self.show, arguments))}]"
        if inspect.isclass(hint) and hint.__module__.startswith("remit"):
            hint = getattr(hint, "__pydantic_generic_metadata__", {}).get("origin") or hint
            if hint not in self.reached:
                self.reached.append(hint)
        known = {None: "None", type(None): "None", ...: "...", Any: "Any", typing.Self: "Self"}
        return known.get(hint) or getattr(hint, "__name__", None) or getattr(hint, "_name", repr(hint))

    def alternatives(self, arguments, show):
        names = []
        for name, choices in CHOICES.items():
            if set(get_args(choices)) <= set(arguments):
                names.append(name.removeprefix("remit."))
                arguments = [each for each in arguments if each not in get_args(choices)]
        # Sorted, since Python's caches can give an equal union in the order of whoever wrote it first.
        return " | ".join(sorted([*names, *map(show, arguments)], key=lambda each: (each == "None", each)))


def commands(manual, command, words="remit"):
    yield words
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            names = [f"#{arguments.index(each) + 1} {each.name.upper()}"]
        else:
            names = [*each.opts, *each.secondary_opts]
            spellings = {*names, *(name[2:].replace("-", "_") for name in names)}
            if not (
                each.required or any(word in manual.words and set("-_") & set(word) for word in spellings)
            ):
                continue
        facts = [
            " VALUE" * (each not in arguments and not each.is_flag),
            " (required)" * each.required,
            " (repeatable)" * bool(each.multiple or each.nargs < 0),
            "" if each.default in (None, False, "") else f" = {each.default}",
        ]
        yield from (f"{words} {name}{''.join(facts)}" for name in names)
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        if name in manual.words:
            yield from commands(manual, inner, f"{words} {name}")


def routes(manual, known_types):
    with TemporaryDirectory() as folder:
        server = create_app(remit.Agent("openai:any", name="any", store=Path(folder, "remit.db")))
    document, carried = server.openapi(), []
    for route in sorted(server.routes, key=lambda route: (route.path_format, sorted(route.methods))):
        for method in sorted(route.methods) if manual.has_route(route.path_format) else ():
            name = f"{method} {route.path_format}"
            operation = document["paths"].get(route.path_format, {}).get(method.lower(), {})
            yield f"{name} needs {(getattr(route, 'openapi_extra', None) or {}).get('x-needs', 'anyone')}"
            for each in operation.get("parameters", ()):
                if each["in"] != "path" and (
                    each.get("required") or each["name"].lower() in map(str.lower, manual.words)
                ):
                    yield f"{name} {each['in']} {each['name']}{' (required)' * each.get('required', False)}"
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield f"{name} takes {json_type(body['schema'], carried)}"
            for code, response in operation.get("responses", {}).items():
                bodies = [
                    json_type(body.get("schema", {}), carried)
                    for body in response.get("content", {}).values()
                ]
                yield from [f"{name} gives {' '.join([code, *bodies])}"] * code.startswith("2")
    fields = {}
    for name in carried:  # The list grows as it is read.
        schema = document["components"]["schemas"][name]
        fields[name] = []
        for member, field in schema.get("properties", {}).items():
            if member in manual.members:
                optional = "?" * (member not in schema.get("required", ()))
                fields[name].append(f"JSON {name}.{member}{optional}: {json_type(field, carried)}")
    yield from (line for name in sorted(fields.keys() - known_types) for line in fields[name])


def json_type(schema, carried):
    """It adds each named schema in it to `carried`."""
    match schema:
        case {"$ref": reference}:
            if (name := reference.rpartition("/")[2]) not in carried:
                carried.append(name)
            return name
        case {"anyOf": choices}:
            return " | ".join(json_type(choice, carried) for choice in choices)
        case {"type": "array", "items": items}:
            return f"list[{json_type(items, carried)}]"
    return schema.get("type", "any")


def environment_variables():
    source = "".join(path.read_text("utf-8") for path in Path(remit.__file__).parent.rglob("*.py"))
    return sorted(set(re.findall(r'"(REMIT_\w+)"', source)))


def settings(manual):
    def shown(names):
        return [name for name in names if name in manual.words]

    yield from (f"remit.toml {key}" for key in shown(toml._File.model_fields))
    yield from (f"remit.toml models.NAME.{key}" for key in shown(toml._MODEL_OPTIONS))
    for entry in import_module("remit.patterns.guide").guide():
        if entry.name in manual.words:
            yield f"pattern {entry.name}"
            yield from (
                f"pattern {entry.name} {key} = {entry.options[key]!r}" for key in shown(entry.options)
            )
    yield from (f"remit.toml mcp.NAME.{key}" for key in shown(ServerSettings.model_fields) if key != "name")
    yield from (f"remit.toml mcp.NAME.tools.NAME.{key}" for key in shown(ToolSettings.model_fields))
    yield from (f"remit.toml builtin.{name}" for name in shown(builtin._KINDS))
    with TemporaryDirectory() as folder:  # Policies name these tools, and predicates read their arguments.
        agent = remit.Agent("openai:any", store=":memory:", workspace=folder, documents=True, memory=True)
    for spec in (agent.spec.tools[name].spec for name in shown(agent.spec.tools)):
        yield f"tool {spec.name} is {spec.effect}"
        yield from (f"tool {spec.name}({name})" for name in shown(spec.parameters["properties"]))
    yield from (f"environment {name}" for name in shown(environment_variables()))


def surface(manual=None):
    manual = manual or Manual.of(ROOT)
    library = Library(manual)
    sections = {"Python": list(library.lines()), "Command line": commands(manual, get_command(app))}
    described = {kind.__name__ for kind in library.reached if issubclass(kind, BaseModel)}
    sections |= {"HTTP": routes(manual, described), "Settings": settings(manual)}
    return HEADER + "".join(f"\n# {title}\n" + "\n".join(lines) + "\n" for title, lines in sections.items())


if __name__ == "__main__":
    SNAPSHOT.write_text(surface(), encoding="utf-8", newline="")
