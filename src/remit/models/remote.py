"""The base class of the HTTP adapters: options, credentials, prices, and sending one request."""

import asyncio
import json
import math
import operator
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from itertools import filterfalse
from typing import TYPE_CHECKING, ClassVar, TypedDict, Unpack

import httpx2

from remit.core.budget import Tokens
from remit.core.errors import UsageError, did_you_mean
from remit.core.messages import Media, Message, Opaque
from remit.core.model import Model, ModelError, OnDelta, Reply, Request
from remit.core.secrets import credentials_in, hold
from remit.core.tool import Signature
from remit.core.values import Json, storable
from remit.http import Response, is_loopback, origin
from remit.models import history
from remit.models.errors import BadReply, Refused
from remit.models.lessons import Learned, tool_key
from remit.models.prices import Listing, Price, dearest, look_up
from remit.models.profiles import IMAGES, PDF, THINKING_TOKENS, Profile, profile_for
from remit.models.providers import PROVIDERS, Provider
from remit.models.reader import Piece, Reader, added_up
from remit.models.request_encoding import encode, encode_each, merged
from remit.models.schemas import portable
from remit.models.transport import (
    Transport,
    address,
    headers_from_environment,
    is_home,
    is_trusted,
    key_for,
)

if TYPE_CHECKING:
    from remit.models.clouds import Cloud

_PLAIN_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_FILTERED = re.compile(r'"code":\s*"content_filter"')
_HOSTED_NAME = re.compile(r"gpt-(?!oss)|o\d\b|claude|gemini")


class Options(TypedDict, total=False):
    """The keyword arguments that every adapter takes."""

    base_url: str | None
    api_key: str | None
    """None reads the environment's, unless `base_url` is another server. An empty string sends no key."""
    price: Price | None
    context_window: int | None
    headers: Mapping[str, str] | None
    extra: Mapping[str, Json] | None
    """Merged into the body of every request, before the request's own `Settings.extra`."""
    timeout: float
    """The longest that a reply may make no progress, in seconds."""
    recover_text_calls: bool
    """Take a call that is written as JSON in the text for a call, if it names an offered tool."""


def check_options(name: str, options: Options) -> None:
    """Raises UsageError, which never quotes a value: any of them may be a key in the wrong place."""
    for unknown in options.keys() - Options.__optional_keys__:
        raise UsageError(
            f'{name} has no option "{unknown}"{did_you_mean(unknown, Options.__optional_keys__)}'
        )
    window, timeout, headers = (
        options.get("context_window"),
        options.get("timeout", 1),
        options.get("headers") or {},
    )
    for option, wanted, valid in (
        ("base_url", "a string", isinstance(options.get("base_url"), str | None)),
        ("api_key", "a string", isinstance(options.get("api_key"), str | None)),
        ("price", "a Price(input=..., output=...)", isinstance(options.get("price"), Price | None)),
        (
            "context_window",
            "a whole number above 0",
            window is None or (isinstance(window, int) and window > 0),
        ),
        (
            "timeout",
            "a number of seconds above 0",
            isinstance(timeout, int | float) and 0 < timeout < math.inf,
        ),
        (
            "headers",
            "a dict of strings",
            _is_object(headers) and all(isinstance(value, str) for value in headers.values()),
        ),
        ("extra", "a dict of JSON values", _is_object(options.get("extra") or {})),
    ):
        if not valid:
            raise UsageError(f"{name}: {option} must be {wanted}.")


def check_provider(adapter: str, provider: str, *others: str) -> None:
    presets = [name for name, preset in PROVIDERS.items() if preset.adapter == adapter or name in others]
    if provider not in presets:
        raise UsageError(f'{adapter} has no preset "{provider}"{did_you_mean(provider, presets)}')


def _is_object(value: Mapping[str, Json]) -> bool:
    try:
        return isinstance(value, Mapping) and isinstance(storable(dict(value)), dict)
    except ValueError:
        return False


class RemoteModel(Model):
    """A model behind an HTTP API. A subclass says how to write a request and how to read the reply."""

    _RESULT_MEDIA: ClassVar[frozenset[str]] = IMAGES | {PDF}
    """What the API has a place for inside a tool's result."""

    def __init__(self, provider: str, model: str, **options: Unpack[Options]) -> None:
        if not isinstance(model, str) or not model.strip():
            raise UsageError(f'The model has no name. Write it as "{provider}:NAME".')
        self.name = f"{provider}:{model}"
        check_options(self.name, options)
        hold(self, [options.get("api_key"), *credentials_in(options.get("base_url"), options.get("headers"))])
        self._model = model
        self._preset = provider
        self._options = options
        self._cloud: Cloud | None = None
        self._learned = Learned(self.name, profile_for(provider, model))
        self._usable: tuple[Sequence[Signature], object, Sequence[Signature]] = ((), None, ())
        self._declared: tuple[Sequence[Signature], bytes] = ((), b"")
        self._prepared = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @cached_property
    def context_window(self) -> int:  # type: ignore[override]
        listed = self._stated_window() or (self._listing and self._listing.context_window)
        return listed or self._provider.window

    @property
    def takes_schema_with_tools(self) -> bool:  # type: ignore[override]
        profile = self._profile
        return profile.native_tools and (profile.typed_output, profile.schema_with_tools) == (
            "schema",
            "always",
        )

    def takes(self, media_type: str) -> bool:
        return media_type in self._profile.media

    def cost(self, tokens: Tokens) -> float | None:
        return self._tariff.cost(tokens) if self._tariff else None

    def cost_ceiling(self, tokens: Tokens) -> float | None:
        cost = self.cost(tokens)
        return self._dearest.cost(tokens) if cost is None and self._dearest else cost

    async def prepare(self) -> None:
        if not self._prepared:
            # A server that is down is not the caller's mistake. The request will report it, and be retried.
            with suppress(ModelError):
                await self._prepare()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        if not self._prepared:
            await self._prepare()
        learned, wasted = self._learned, list[Reply]()
        while True:  # These are no retries: each request differs from the last, and each lesson comes once.
            request = request.replace(tools=self._usable_of(request.tools))
            known, profile = learned.snapshot(), learned.profile
            try:
                reply = await self._attempt(request, on_delta)
            except Refused as error:
                if (salvaged := self._salvage(error, request)) is not None:
                    return salvaged
                if error.fault != "context_length":
                    self._learn(error, request, profile)
                if learned.snapshot() == known:
                    raise
                continue
            if profile.thinking_tokens or not _was_spent_thinking(request, reply):
                return added_up([*wasted, reply]) if wasted else reply
            wasted.append(reply)
            learned.change(thinking_tokens=THINKING_TOKENS)

    @abstractmethod
    def _path(self, *, stream: bool) -> str:
        """Where requests go, after the base URL."""

    @abstractmethod
    def _body(self, request: Request, *, stream: bool) -> bytes: ...

    @abstractmethod
    def _write(self, message: Message) -> list[Json]:
        """A message as the API's items."""

    @abstractmethod
    def _declare(self, tool: Signature) -> Json: ...

    @abstractmethod
    def _reader(self, tools: frozenset[str], *, recover: bool) -> Reader: ...

    def _headers(self) -> dict[str, str]:
        return {}

    async def _inspect_server(self) -> None:
        """Ask the server about itself, before the first request."""

    async def _inspect_response(self, request: Request, response: Response) -> None:
        """Look at a successful response before its body is read."""

    def _enforced(self, schema: dict[str, Json]) -> Json:
        """The schema as the API is to be sent it, or None if it can only be asked for in words."""
        return None if self._profile.typed_output == "prompt" else schema

    def _salvage(self, error: Refused, request: Request) -> Reply | None:
        """The reply, where a provider makes an error of something that others reply."""
        if error.status == 400 and _FILTERED.search(error.body):
            return Reply(message=Message(role="assistant", parts=()), finish="refusal")
        return None

    def _sharing(self, other: "RemoteModel") -> "RemoteModel":
        """The same model behind another API, made to learn together with this one."""
        other._learned, other.name = self._learned, self.name  # noqa: SLF001
        return other

    def _learn(self, error: Refused, request: Request, profile: Profile) -> None:
        self._learned.learn(f"{error.status}: {error.detail}", request, profile)

    def _always_streams(self) -> bool:
        return False

    def _target(self, *, stream: bool) -> str:
        return self._transport.path + self._path(stream=stream)

    def _default_url(self) -> str | None:
        return self._cloud.url if self._cloud else PROVIDERS[self._preset].url

    def _key_headers(self, key: str) -> dict[str, str]:
        name = self._provider.key_header
        return {name: f"Bearer {key}" if name == "authorization" else key}

    async def _attempt(self, request: Request, on_delta: OnDelta | None) -> Reply:
        if self._profile.native_tools:
            return await self._send(request, on_delta)
        return await self._prompted(request, on_delta)

    async def _prompted(self, request: Request, on_delta: OnDelta | None) -> Reply:
        from remit.models.prompted import complete_prompted

        # Calls and results are about to become text, which has no place for a result's files.
        messages = history.without_refused(request.messages, self._learned.refused_parts)
        messages = history.rearranged(messages, replace(self._profile, user_after_result=True), frozenset())
        return await complete_prompted(
            request.replace(messages=messages), on_delta, self._send, self._profile
        )

    async def _send(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        if signer := self._signer:
            await signer.prepare()
        transport, stream = self._transport, on_delta is not None or self._always_streams()
        recover = self._options.get("recover_text_calls", False) and request.tool_choice != "none"
        request, prefix = self._adapted(request), None
        if self._profile.binds_thinking:
            head = encode(request.instructions) + self._declarations(request.tools)
            messages, prefix = history.still_bound(head, request.messages, self._encoded)
            request = request.replace(messages=messages)
        body = self._body(request, stream=stream)
        reader = self._reader(frozenset(tool.name for tool in request.tools), recover=recover)

        def take(chunk: bytes) -> bool:
            _report(reader.feed(chunk), on_delta)
            return reader.progressed

        try:
            try:
                target = self._target(stream=stream)
                async with transport.open(target, body, signer.sign if signer else None) as response:
                    await self._inspect_response(request, response.raw)
                    await transport.read(response, take)
            except ModelError:
                if not reader.decoder.done:  # After the end marker, an untidy close loses nothing.
                    raise
            deltas, reply = reader.close()
        except BadReply as bad:
            detail = bad.detail if isinstance(bad.detail, str) else json.dumps(bad.detail)
            raise transport.error(200, detail, {}) from None
        _report(deltas, on_delta)
        return (
            reply.model_copy(update={"message": history.bound_to(reply.message, prefix)}) if prefix else reply
        )

    def _adapted(self, request: Request) -> Request:
        """The request, with only what the profile says that the model takes."""
        profile, settings, tools = self._profile, request.settings, self._offered(request)
        choice = request.tool_choice
        if not tools or (choice == "required" and not profile.forced_calls):
            choice = "auto"

        changes: dict[str, Json] = {}
        if settings.temperature is not None and not profile.temperature:
            changes["temperature"] = None
        if settings.seed is not None and not profile.seed:
            changes["seed"] = None
        if settings.max_output_tokens and profile.thinking_tokens and not request.hard_limit:
            room = min(profile.thinking_tokens, self.context_window // 4)
            changes["max_output_tokens"] = settings.max_output_tokens + room

        schema, instructions = request.schema, request.instructions
        if schema is not None:
            beside = profile.schema_with_tools
            allowed = not tools or beside == "always" or (beside == "if no calls" and choice == "none")
            schema = self._enforced(schema) if allowed else None
            if schema is None or profile.typed_output == "json":
                instructions = history.with_schema_in_words(request)

        messages = history.without_refused(request.messages, self._learned.refused_parts)
        in_results = self._RESULT_MEDIA & profile.result_media & profile.media
        return request.replace(
            messages=history.rearranged(messages, profile, in_results),
            instructions=instructions,
            tools=tools,
            tool_choice=choice,
            schema=schema,
            logprobs=request.logprobs and profile.logprobs,
            settings=settings.model_copy(update=changes) if changes else settings,
        )

    def _offered(self, request: Request) -> Sequence[Signature]:
        """A model that cannot be told to make no calls is shown no tools."""
        return () if request.tool_choice == "none" and not self._profile.forbidden_calls else request.tools

    def _usable_of(self, tools: Sequence[Signature]) -> Sequence[Signature]:
        """Without those that the provider cannot take. Step after step they are the same objects."""
        learned, (before, refused, usable) = self._learned, self._usable
        if refused is learned.refused_tools and _are_same(tools, before):
            return usable
        for tool in tools if self._profile.plain_parameter_names else ():
            for name in filterfalse(_PLAIN_NAME.fullmatch, portable(tool.parameters)["properties"]):
                learned.leave_out(tool, f"the provider takes no parameter that is named {name[:80]!r}.")
        refused = learned.refused_tools
        usable = tuple(tool for tool in tools if not refused or tool_key(tool) not in refused)
        self._usable = tuple(tools), refused, usable
        return usable

    def _encoded(self, messages: Sequence[Message]) -> list[bytes]:
        """Each message's items, as the inside of an array."""
        key = f"{type(self).__name__} {self.name} {self._profile.key}"
        return history.as_conversation(messages).derived(key, self._encode)

    def _encode(self, message: Message) -> bytes:
        taken = self._profile.media
        for part in message.parts:
            if isinstance(part, Media) and (message.role != "user" or part.media_type not in taken):
                raise ModelError(
                    f"{self.name} cannot take {part.media_type} from the {message.role}. From the user it "
                    f"takes {', '.join(sorted(taken)) or 'only text'}. "
                    "Convert the file, or use another model."
                )
        return encode_each(self._write(message))

    def _declarations(self, tools: Sequence[Signature]) -> bytes:
        """The tools, as the inside of an array."""
        before, encoded = self._declared
        if not _are_same(tools, before):
            shown = (tool.model_copy(update={"parameters": portable(tool.parameters)}) for tool in tools)
            encoded = encode_each(map(self._declare, shown))
            self._declared = tuple(tools), encoded
        return encoded

    def _is_echo(self, part: object) -> bool:
        # Signatures and encrypted reasoning are valid only for the model that made them.
        return isinstance(part, Opaque) and part.provider == self.name and isinstance(part.data, dict)

    def _echoes(self, message: Message) -> list[dict[str, Json]]:
        return [part.data for part in message.parts if isinstance(part, Opaque) and self._is_echo(part)]

    def _with_extra(self, fields: dict[str, Json], request: Request) -> dict[str, Json]:
        return reduce(merged, filter(None, (self._options.get("extra"), request.settings.extra)), fields)

    async def _prepare(self) -> None:
        _ = self._transport
        if self._signer:
            await self._signer.prepare()
        self._target(stream=False)  # It says so if the address lacks a part, such as a project.
        if self._provider.catalogue and not (
            self._options.get("price") and self._options.get("context_window")
        ):
            # Loading the catalogue would hold up the caller's loop for a twentieth of a second.
            await asyncio.to_thread(lambda: self._listing)
        await self._inspect_server()
        self._prepared = True

    def _stated_window(self) -> int | None:
        stated = os.environ.get(self._provider.window_variable or "", "")
        return self._options.get("context_window") or (int(stated) if stated.isdecimal() else None)

    @property
    def _profile(self) -> Profile:
        return self._learned.profile

    @cached_property
    def _provider(self) -> Provider:
        return replace(PROVIDERS[self._preset], url=self._default_url())

    @cached_property
    def _url(self) -> httpx2.URL:
        return address(self._provider, self._options.get("base_url"), self.name)

    @cached_property
    def _at_home(self) -> bool:
        return is_home(self._provider, self._url)

    @cached_property
    def _credentials(self) -> dict[str, str]:
        """The user's own headers, and those that carry a key or a token."""
        provider, url, api_key = self._provider, self._url, self._options.get("api_key")
        own = {name.lower(): value.strip() for name, value in (self._options.get("headers") or {}).items()}
        if api_key is None and is_trusted(provider, url) and not any(map(os.getenv, provider.key_variables)):
            token = os.environ.get(provider.token_variable or "", "").strip()
            own = ({"authorization": f"Bearer {token}"} if token else {}) | own
        own = headers_from_environment(provider, url) | own
        needed = not self._cloud and not own.keys() & {"authorization", "x-api-key", provider.key_header}
        key = key_for(provider, url, api_key, self.name, needed=needed)
        hold(self, [key, *credentials_in(None, own)])
        return (self._key_headers(key) if key else {}) | own

    @cached_property
    def _signer(self) -> "Cloud | None":
        """A cloud's credentials are the environment's, so they keep to the rule for its keys."""
        keyed = self._credentials.keys() & {"authorization", self._provider.key_header}
        if not self._cloud or keyed or self._options.get("api_key") is not None:
            return None
        return self._cloud if is_trusted(self._provider, self._url) else None

    @cached_property
    def _transport(self) -> Transport:
        own, timeout = self._credentials, self._options.get("timeout", 600.0)
        return Transport(self.name, self._url, self._headers() | own, own.values(), timeout)

    @cached_property
    def _elsewhere(self) -> str | None:
        """Only an address of the user's choosing, on another machine, can be another provider's."""
        return None if is_loopback(self._url) or (self._provider.url and self._at_home) else origin(self._url)

    @cached_property
    def _listing(self) -> Listing | None:
        catalogue = self._provider.catalogue
        name = self._model.rpartition("/")[2] if self._model.startswith("arn:") else self._model
        return look_up(name, catalogue, self._elsewhere) if catalogue else None

    @cached_property
    def _dearest(self) -> Price | None:
        # Any server may speak OpenAI's APIs, and one's own is not priced as OpenAI's.
        imitation = self._preset.startswith("openai") and not (
            self._at_home or _HOSTED_NAME.match(self._model)
        )
        catalogue = self._provider.catalogue
        return dearest(None if imitation else catalogue, self._elsewhere) if catalogue else None

    @cached_property
    def _tariff(self) -> Price | Listing | None:
        if price := self._options.get("price"):
            return price
        # Ollama hands a model with this ending on to its paid service.
        if self._provider.self_hosted and is_loopback(self._url) and not self._model.endswith("cloud"):
            return Price(input=0, output=0)
        return self._listing


def _are_same(tools: Sequence[Signature], others: Sequence[Signature]) -> bool:
    return len(tools) == len(others) and all(map(operator.is_, tools, others))


def _was_spent_thinking(request: Request, reply: Reply) -> bool:
    """Whether a limit that was meant for the answer ran out before the answer began."""
    is_empty = reply.finish == "length" and not reply.text.strip() and not reply.calls
    return is_empty and bool(request.settings.max_output_tokens) and not request.hard_limit


def _report(deltas: list[Piece], on_delta: OnDelta | None) -> None:
    if on_delta:
        for channel, text in deltas:
            on_delta(channel, text)
