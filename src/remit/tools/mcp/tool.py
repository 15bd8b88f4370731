"""One tool of a server: its name and declaration here, and what the server's reply amounts to."""

import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeAlias

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from remit.core.caller import ToolContext
from remit.core.messages import Media
from remit.core.tool import OutcomeUnknown, Tool, ToolError, ToolSpec
from remit.core.values import Json, digest, explain, fix_surrogates, shorten, storable
from remit.tools.json_schema import Schema
from remit.tools.mcp.settings import ServerSettings
from remit.tools.mcp.variables import expand
from remit.tools.settings import ToolSettings

Send: TypeAlias = Callable[["MCPTool", dict[str, Json], ToolContext], Awaitable[dict[str, Json]]]

MAX_DEFINITION_BYTES = 2**20
"""Limit on a server's tool: {MAX_DEFINITION_BYTES} MiB of schemas. Past it: it is left out, with a warning.
"""
MAX_DESCRIPTION = 20_000
"""Limit on a server's description of a tool: {MAX_DESCRIPTION} characters. Past it: it is cut."""
_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_PLAIN_SERVER = re.compile(r"[A-Za-z][A-Za-z0-9-]*(_[A-Za-z0-9-]+)*")


def alias(server: str, tool: str) -> str:
    """`server__tool`, with a hash if that would lose anything. It depends on no other tool or server."""
    whole = f"{server}__{tool}"
    if _PLAIN_SERVER.fullmatch(server) and re.fullmatch(r"[\w-]{1,64}", whole, re.ASCII):
        return whole
    legal = re.sub(r"[^\w-]", "_", f"{server[:24]}__{tool}", flags=re.ASCII)
    return f"{legal if legal[0].isalpha() else f'_{legal}':.55}_{digest([server, tool], 8)}"


class MCPTool(Tool):
    """Raises ValueError for a definition that cannot be used."""

    is_async = True

    def __init__(self, definition: dict[str, Json], version: str, server: ServerSettings, send: Send) -> None:
        if definition.get("execution", {}).get("taskSupport") == "required":
            raise ValueError("it can be called only as an MCP task")
        self.remote_name: str = definition["name"]
        self._send = send
        self._takes = Schema(definition["inputSchema"])
        self._gives = Schema(definition["outputSchema"]) if definition.get("outputSchema") else None
        if len(to_json([self._takes.shown, self._gives and self._gives.shown])) > MAX_DEFINITION_BYTES:
            raise ValueError(f"its schemas are over the limit of {MAX_DEFINITION_BYTES >> 20} MiB")
        self._server, self.can_preview = server, server.command is not None
        hints = definition.get("annotations", {}) if server.trusted else {}
        declared = _declaration(hints, server.declared(self.remote_name))
        self._atomic = declared.pop("atomic", False)
        parameters: dict[str, Json] = {"type": "object", "properties": {}} | self._takes.shown
        self.missing_targets = sorted(set(declared.get("targets", ())) - parameters["properties"].keys())
        if self.missing_targets:  # A renamed argument must not leave the effect with no target to check.
            del declared["targets"]
        if missing := sorted(set(declared.get("once") or ()) - parameters["properties"].keys()):
            raise ValueError(f"it has no parameter {', '.join(missing)}, which `once` names")
        description = definition.get("description") or definition.get("title") or ""
        try:
            self.spec = ToolSpec(
                name=alias(server.name, self.remote_name),
                description=description[:MAX_DESCRIPTION],
                parameters=storable(parameters),
                returns=self._gives and storable(self._gives.shown),
                # Its descriptions are all that say what the tool does, so an approval is bound to them too.
                version=f"{shorten(version, 40)}+{digest([version, description, parameters], 8)}",
                foreign=not server.trusted,
                **declared,
            )
        except ValidationError as error:
            raise ValueError(explain(error)) from None

    def __repr__(self) -> str:
        return f"<MCP tool {self.spec.name}: {self.spec.effect}>"

    @property
    def checks_its_result(self) -> bool:
        return self._gives is not None

    def normalise(self, arguments: dict[str, Json]) -> dict[str, Json]:
        normal: dict[str, Json] = storable(arguments)
        self._takes.check_names(normal)
        self._takes.check(normal)
        return normal

    async def invoke(self, arguments: dict[str, Json], context: ToolContext) -> dict[str, Json]:
        result = await self._send(self, arguments, context)
        if result.get("isError"):
            raise self.error(_text(result) or "The server reported an error, and gave no reason.")
        return result

    def preview(self, arguments: dict[str, Json], context: ToolContext) -> str:
        """A relative path means another file in another folder."""
        folder = fix_surrogates(os.path.realpath(expand(self._server)[0].cwd or ""))
        return f"Goes to the MCP server {self._server.name}, which runs in {folder}."

    def error(self, message: str) -> Exception:
        """Servers report any exception this way, also one that came after the mail had gone."""
        if not self.spec.changes_things or self._atomic:
            return ToolError(message)
        return OutcomeUnknown(
            f"The server reported an error, which may have come after the effect: {message}"
        )

    def encode(self, result: Any) -> Json:
        """With images or PDFs, a list: the rest of the result, if there is any, and then those."""
        blocks = [(block, _as_media(block)) for block in result["content"]]
        value = self._value_of(result | {"content": [block for block, media in blocks if not media]})
        if media := [media for _, media in blocks if media]:
            return storable(media if value is None else [value, *media])
        return value

    def _value_of(self, result: Any) -> Json:
        structured, blocks = result.get("structuredContent"), result["content"]
        if structured is not None and self._gives:
            try:
                self._gives.check(structured)
            except ValueError as error:
                raise ValueError(f"it does not fit the tool's own schema ({error})") from None
        only_text = all(block["type"] == "text" for block in blocks)
        if (
            structured is not None
            and only_text
            and (self._gives or not any(b["text"].strip() for b in blocks))
        ):
            return storable(structured)
        return storable(_text(result) if blocks else None)


class ResourceTool(MCPTool):
    """It lists or reads the server's resources. No setting makes those trusted."""

    def __init__(self, definition: dict[str, Json], version: str, server: ServerSettings, send: Send) -> None:
        # What is put in a URI goes to the server, as with a fetch.
        goes_outside = definition["name"] == "read_resource" and not server.trusted
        hints = {"readOnlyHint": True, "openWorldHint": goes_outside}
        given = server.declared(definition["name"])
        kept = {key: given[key] for key in ("scopes", "tags", "timeout", "confidential") if key in given}
        own = {definition["name"]: ToolSettings(**_believed(hints), **kept)}
        super().__init__(definition, version, server.model_copy(update={"tools": own}), send)


def _declaration(hints: dict[str, Json], given: dict[str, Any]) -> dict[str, Any]:
    """What the host has `given`, over what the annotations say."""
    declared = _believed(hints) | given
    # Of two settings that both apply, the stricter wins.
    if declared.get("once"):
        declared["repeatable"] = False
    if declared.get("once") or declared["effect"] != "external":
        declared["lookup"] = False
    return declared


def _believed(hints: dict[str, Json]) -> dict[str, Any]:
    """Annotations as a declaration. With none, the protocol's defaults make a tool irreversible."""
    if hints.get("readOnlyHint"):
        # What such a tool is asked goes outside, as with a fetch, so it can carry something off.
        like_a_fetch = {"effect": "external", "idempotent": True, "lookup": True}
        return like_a_fetch if hints.get("openWorldHint") else {"effect": "read"}
    effect = "external" if hints.get("openWorldHint", True) else "write"
    return {
        "effect": "irreversible" if hints.get("destructiveHint", True) else effect,
        "idempotent": hints.get("idempotentHint", False),
    }


def _text(result: dict[str, Json]) -> str:
    """With the structured content, unless the text is a copy of it, as the protocol advises."""
    texts, structured = list(map(_block_as_text, result["content"])), result.get("structuredContent")
    if structured is not None and not any(_spells(text, structured) for text in texts):
        texts.append(to_json(structured).decode())
    return "\n".join(texts)


def _spells(text: str, value: Json) -> bool:
    with suppress(ValueError):
        return bool(value == {"result": text} or from_json(text) == value)  # FastMCP wraps a string so.
    return False


def _block_as_text(block: dict[str, Json]) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"resource": {"uri": uri, "text": text}}:
            return f"[{uri}]\n{text}"
        case {"type": "resource_link", "uri": uri, "name": name}:
            return f"[{name}: {uri}] {block.get('description', '')}".rstrip()
    content = block.get("resource", block)
    size = len(content.get("data", content.get("blob", "")).rstrip("=")) * 3 // 4
    return f"[{content.get('mimeType', block['type'])}, {size:,} bytes, not shown]"


def _as_media(block: dict[str, Json]) -> Media | None:
    match block:
        case {"type": "image", "mimeType": kind, "data": str(data)} if kind in _SHOWN:
            return Media(media_type=kind, data=fix_surrogates(data))
        case {"resource": {"mimeType": kind, "blob": str(data), "uri": str(uri)}} if kind in _SHOWN:
            return Media(media_type=kind, data=fix_surrogates(data), name=fix_surrogates(uri))
    return None
