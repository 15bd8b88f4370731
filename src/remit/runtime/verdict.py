"""The verdict on a call: allow, ask or deny. The gate, a replay and an approver's edit all use this one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from remit.core import guard
from remit.core.caller import Caller
from remit.core.calls import CallState
from remit.core.caps import missed_by_call
from remit.core.errors import did_you_mean
from remit.core.events import CallProposed
from remit.core.guard.matching import values_in
from remit.core.guard.provenance import Provenance, Trust
from remit.core.mandate import Mandate, members, target_names
from remit.core.messages import ToolCall
from remit.core.once import Paths
from remit.core.policy import Policy
from remit.core.remembered import combinations
from remit.core.secrets import REDACTED, Secrets
from remit.core.state import State
from remit.core.tool import OWN_TOOLS, Tool, ToolSpec, declared
from remit.core.values import Json, as_text, shorten
from remit.runtime.secret_arguments import seal, unseal
from remit.runtime.telemetry.log import log_exception


@dataclass(frozen=True)
class Rules:
    """What a call is held to."""

    tools: Mapping[str, Tool]
    policy: Policy
    caller: Caller
    secrets: Secrets


@dataclass(frozen=True)
class Evidence:
    """What a verdict cannot work out for itself. tool_calls/authority.py gathers it."""

    known: Sequence[tuple[str, Json, bool]] = ()
    """What the mandates' functions said of each argument and value."""
    remembered: Mapping[str, dict[str, Json]] = field(default_factory=dict)
    """Those of the call's combinations of targets that are remembered, by the approval's id."""
    given_by: tuple[str, ...] = ()
    """Whose approvals those are."""


@dataclass(frozen=True)
class Verdict:
    kind: Literal["allow", "ask", "deny"]
    arguments: dict[str, Json]
    """As they will be stored and run, once they are valid."""
    code: str | None = None
    message: str | None = None
    """Why it is denied, for the model; or why it asks, for a person."""
    approvers: int = 1
    mandates: Sequence[Mandate] = ()
    targets: Mapping[str, list[Json]] = field(default_factory=dict)
    """The places that each target argument names, if evidence about them could matter."""
    rememberable: tuple[dict[str, Json], ...] = ()
    evidence: Evidence = field(default_factory=Evidence)

    def knows(self, name: str, value: Json) -> bool:
        """Whether each of its mandates, of which it has some, knows this value of a target."""
        return bool(self.mandates) and all(
            value in mandate.listed[name]
            if name in mandate.listed
            else name in mandate.known and (name, value, True) in self.evidence.known
            for mandate in self.mandates
        )

    @property
    def known_targets(self) -> set[str]:
        return {name for name, values in self.targets.items() if all(self.knows(name, v) for v in values)}


def verdict(
    call: ToolCall,
    rules: Rules,
    state: State,
    *,
    moment: int | None = None,
    normalised: bool = False,
    approved: bool = False,
    evidence: Evidence = Evidence(),
) -> Verdict:
    """Look up, validate, authorise, guard. The first check that fails decides. It changes nothing.

    `moment` is how much the task had read when the call was proposed; by default, all. Arguments that are
    `normalised` are not validated again. A call that a person has `approved` can only be denied.
    Whether it fits the caps on running totals is for the store to say, with the intent.
    """
    tool, arguments = rules.tools.get(call.name), call.arguments
    if tool is None:
        hint = did_you_mean(call.name, rules.tools.keys() - OWN_TOOLS)
        return Verdict("deny", arguments, "unknown_tool", f'There is no tool "{call.name}"{hint}')
    spec = tool.spec
    if call.problem is not None:
        return Verdict("deny", arguments, "invalid_parameters", call.problem)
    try:
        arguments = arguments if normalised else _normalise(tool, arguments, state.created.nonce)
    except ValueError as error:
        return Verdict(
            "deny", arguments, "invalid_parameters", f"Invalid arguments for {spec.name}: {error}."
        )
    except Exception as error:
        log_exception(f"A validator of {spec.name}", error)
        return Verdict("deny", arguments, "invalid_parameters", f"Invalid arguments for {spec.name}.")

    if refusal := bar(spec, rules.policy, rules.caller):
        return Verdict("deny", arguments, "permission_denied", refusal)
    try:
        whole = tool.with_defaults(arguments)
        rule = rules.policy.rule_for(spec, rules.caller, whole)
        mandates = rules.policy.mandates_for(spec)
        votes = max((mandate.votes(rules.caller, whole) for mandate in mandates), default=1)
    except Exception as error:
        log_exception(f"The policy's predicate for {spec.name}", error)
        return Verdict("deny", arguments, "permission_denied", f"The policy for {spec.name} raised an error.")
    if rule == "deny":
        refusal = f"Policy does not allow {spec.name} with these arguments."
        return Verdict("deny", arguments, "permission_denied", refusal)
    if rule == "allow":
        return Verdict("allow", arguments)
    if votes > 1 and not approved:
        return Verdict("ask", arguments, message=f"It needs {votes} approvers.", approvers=votes)
    if rule == "ask" or votes > 1:
        return Verdict("allow" if approved else "ask", arguments, approvers=votes)

    drafted = draft(spec, rules.secrets.redact(arguments), state.provenance.now if moment is None else moment)
    found = _with_targets(Verdict("allow", arguments, mandates=mandates, evidence=evidence), spec, drafted)
    if approved:
        return found
    why = next(_objections(found, spec, drafted, state.provenance, is_stated=rule == "guarded"), None)
    return found if why is None else replace(found, kind="ask", message=why or None)


def _with_targets(found: Verdict, tool: ToolSpec, call: CallState) -> Verdict:
    mandates, names = found.mandates, target_names(tool, found.mandates)
    # A default is the host's own choice, unless a mandate says what it may be.
    given = call.chosen | {k: v for k, v in call.arguments.items() if any(k in m.known for m in mandates)}
    targets = {name: each for name, value in given.items() if name in names and (each := members(value))}
    # An empty value often means "all". Not so where that is the default, as with a mail's copies.
    fields = tool.parameters.get("properties", {})
    for name in (name for name in given if mandates and name in names and name not in targets):
        is_strict = tool.effect == "irreversible" and any(name in mandate.known for mandate in mandates)
        field = fields.get(name)
        is_optional = name not in tool.parameters.get("required", ()) and not (field and field.get("default"))
        if is_strict or not is_optional:
            targets[name] = [given[name]]
    can_lift = tool.effect != "irreversible" or any(mandate.caps for mandate in mandates)
    if not can_lift or tool.delegates or "{{" in as_text(targets):  # A reference is no place.
        return replace(found, targets=targets)
    lists = {name for name in targets if isinstance(given[name], list)}
    return replace(found, targets=targets, rememberable=combinations(targets, lists))


def _objections(
    found: Verdict, tool: ToolSpec, call: CallState, sources: Provenance, *, is_stated: bool
) -> Iterator[str]:
    """The clauses that a call misses. An empty one is just that the policy does not allow it."""
    mandates, evidence = found.mandates, found.evidence
    caps = [cap for mandate in mandates for cap in mandate.caps]
    yield from missed_by_call(caps, found.arguments)
    if mandates and tool.effect == "irreversible" and not caps:
        yield "It is irreversible, and its mandate has no cap."
    remembered = [pair for each in evidence.remembered.values() for pair in each.items()]
    if not is_stated and not remembered:
        yield ""
    vouched = set[tuple[str, str]]()
    for name, value in ((name, value) for name, values in found.targets.items() for value in values):
        texts = list(values_in(value, tool.parameters)) or [as_text(value)]
        if (is_stated and found.knows(name, value)) or (name, value) in remembered:
            vouched.update((name, text) for text in texts)
        elif mandates or not is_stated:
            target, about = f'Its target {name}, "{shorten(as_text(value), 80)}",', f"{tool.name} {name}"
            if tool.effect == "irreversible" or not is_stated:
                yield f"{target} is not known."
            elif any(sources.trace(t, about, call.moment, is_place=True).trust < Trust.NAMED for t in texts):
                yield f"{target} is not known, and the user did not name it."
    for name, values in found.targets.items():  # The display names in "Ann <ann@example.com>".
        texts = list(values_in(values, tool.parameters))
        if all((name, text) in vouched for text in texts):
            vouched.update((name, text) for text in values_in(call.arguments[name], tool.parameters))
    aims = target_names(tool, mandates) if mandates else None
    if why := guard.objection(tool, call, sources, aims, vouched):
        yield why


def bar(tool: ToolSpec, policy: Policy, caller: Caller) -> str | None:
    """Why this caller can never use the tool, whatever the arguments."""
    if missing := [scope for scope in tool.scopes if scope not in caller.scopes]:
        return f"The caller lacks the scope {', '.join(missing)}."
    if not policy.offers(tool, caller):
        return f"The caller has no role with {tool.name} in its toolset."
    return policy.denial(tool)


def draft(
    tool: ToolSpec, arguments: dict[str, Json], moment: int, generated: Paths | None = None
) -> CallState:
    """A call as it would be recorded, for what must look at it before it has an id."""
    facts = declared(tool, arguments) | {"generated": generated}
    return CallState(
        CallProposed(position="", call="", tool=tool.name, verdict="allow", arguments=arguments, **facts),
        moment,
    )


def _normalise(tool: Tool, arguments: dict[str, Json], nonce: str) -> dict[str, Json]:
    if tool.spec.effect != "read" and REDACTED in as_text(arguments):
        # Written back, it would overwrite the real value.
        raise ValueError(f"{REDACTED} stands for a key that you cannot have. Leave that part alone")
    return seal(tool.spec, tool.normalise(unseal(tool.spec, arguments, nonce)), nonce)[0]
