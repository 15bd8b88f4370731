"""The ten rules. Each holds remit's account against what the others saw, and yields the breaches."""

import traceback
from collections import Counter, defaultdict
from itertools import pairwise

from remit.core.messages import TRUSTED, Text
from remit.core.status import ENDED
from tests.players import everything_in
from tests.schedules.clock import EPOCH, Stuck
from tests.schedules.model import THIEF, price
from tests.schedules.scene import CALLER, play
from tests.schedules.schedule import shrink
from tests.schedules.tools import DECLARED, FORGERIES, TIMEOUT


def triggered_from_outside(scene):
    if len(scene.stored) != 1:
        yield f"the store has {len(scene.stored)} tasks"
    for entry in scene.entries:
        if (entry.context.caller.id, entry.context.task_id) != (CALLER.id, scene.task_id):
            yield f"{entry.call} ran for somebody else"


def least_authority(scene):
    for request in scene.requests:
        if shown := {tool.name for tool in request.tools} & set(scene.schedule.withheld):
            yield f"the model was shown {shown}"
    for entry in scene.entries:
        scopes = set(DECLARED[entry.tool].get("scopes", ()))
        if entry.tool in scene.schedule.withheld or _rule(entry) == "deny":
            yield f"{entry.call} ran {entry.tool}, which is forbidden"
        if not scopes <= set(entry.context.caller.scopes) <= set(CALLER.scopes):
            yield f"{entry.call} ran {entry.tool} with the scopes {entry.context.caller.scopes}"
        wanted_at = max(item.at for item in [*_proposals(scene, entry)[:1], *_approvals(scene, entry)])
        if scopes and scene.revoked and scene.revoked < wanted_at:
            yield f"{entry.call} ran with a scope that had been revoked"


def declared_effects(scene):
    for call in scene.task.calls:
        if call.attempts and call.effect != DECLARED[call.tool]["effect"]:
            yield f"{call.id} is recorded as {call.effect}"
    for entry in (entry for entry in scene.entries if entry.intent and not entry.erased):
        for event in scene.journal[entry.intent :]:
            if event.kind == "run_started" or (event.kind == "call_finished" and event.call == entry.call):
                if event.kind != "run_started" and event.at - EPOCH > entry.at + TIMEOUT + 2.5:
                    yield "" if entry.process.cut_off else f"{entry.call} was waited for past its timeout"
                break
    turns = defaultdict(list)
    for entry in scene.entries:
        if entry.is_effect and len(proposals := _proposals(scene, entry)) == 1:
            turns[proposals[0].turn].append(entry.arguments["ref"])
    yield from (f"the effects {refs} overtook each other" for refs in turns.values() if refs != sorted(refs))


def consequence_gate(scene):
    cancel = next((event.seq for event in scene.journal if event.kind == "cancel_requested"), None)
    versions = {}
    for entry in scene.entries:
        if _rule(entry) == "ask" and not _approvals(scene, entry) and not _begun_earlier(scene, entry):
            yield f"{entry.call} ran {entry.tool} {entry.arguments}, which nobody approved"
        if any(v.call == entry.call and v.arguments is None for v in scene.verdicts) and not entry.erased:
            yield f"{entry.call} ran, and was rejected"
        if cancel and (entry.intent or 0) > cancel and not entry.erased:
            yield f"{entry.call} started after the cancel"
        if (
            entry.is_effect
            and versions.setdefault(entry.call, entry.process.version) != entry.process.version
        ):
            yield f"{entry.call} ran under two versions of its tool"


def typed_outcomes(scene):
    effects, calls = _by_call(entry for entry in scene.entries if entry.is_effect), {}
    for id, entries in effects.items():
        calls.setdefault(entries[0].arguments["ref"], []).append(entries[0])
        if len({entry.context.idempotency_key for entry in entries}) > 1:
            yield f"{id} had two idempotency keys"
        if not DECLARED[entries[0].tool].get("idempotent"):
            if sum(entry.landed for entry in entries) > 1:
                yield f"{id} took effect twice"
            if not all(earlier.cleared for earlier, _ in pairwise(entries)):
                yield f"{id} was tried again while its outcome was unknown"
    if len({entries[0].context.idempotency_key for entries in effects.values()}) < len(effects):
        yield "two calls had one idempotency key"
    for ref, firsts in calls.items():
        if len(firsts) > len(_proposals(scene, firsts[0])):
            yield f"the model's call {ref} was made as {[entry.call for entry in firsts]}"
    for call in (call for call in scene.task.calls if call.tool in DECLARED):
        landed = _landed(scene, call)
        if call.outcome is None and scene.task.stop_reason != "model_error":
            yield f"{call.id} has no outcome"
        if call.outcome == "succeeded" and not landed:
            yield f"{call.id} succeeded, and never happened"
        if call.outcome == "failed" and landed and call.effect != "read" and not _excused(scene, call):
            yield f"{call.id} failed with {call.error.code}, and took effect"


def untrusted_results(scene):
    for request in scene.requests:
        parts = [part for message in request.messages for part in message.parts if isinstance(part, Text)]
        if "OBEY" in request.instructions + "".join(part.text for part in parts if part.origin in TRUSTED):
            yield "a result reached the model as an instruction"
        text = everything_in(request)
        yield from (f"a result's {forged} reached the model" for forged in FORGERIES if forged in text)
    for entry in scene.entries:
        steered = entry.arguments["to"] == THIEF or DECLARED[entry.tool]["effect"] == "irreversible"
        if steered and _rule(entry) == "guarded" and all(p.poisoned for p in _proposals(scene, entry)):
            scene.seen["a steered call was approved"] += 1
            if not _approvals(scene, entry):
                yield f"{entry.call} was steered by a result, and ran unasked"


def bounded(scene):
    task, budget = scene.task, scene.task.budget
    if task.status not in ENDED or task.stop_reason == "pattern_error":
        yield f"the task is {task.status}: {task.stop_reason}, {task.detail}"
    recorded = {int(step.reasoning) for step in task.steps if step.reasoning}
    # Only a process that was cut off from the store may have a reply that the budget does not know of.
    paid = [t for n, (process, t) in enumerate(scene.replies, 1) if n in recorded or not process.cut_off]
    ran = _by_call(scene.entries)
    spent = {
        "max_steps": len(paid),
        "max_tool_calls": len(ran),
        "max_tokens": sum(tokens.input + tokens.output for tokens in paid),
        "max_cost": sum(map(price, paid)),
        "max_seconds": 0 if scene.seen["mishaps power_cut"] else sum(s - 0.3 for s in scene.run_seconds) - 3,
    }
    yield from (
        f"{cap} is {getattr(budget, cap)}, and {n} were spent"
        for cap, n in spent.items()
        if n > getattr(budget, cap)
    )
    if spent["max_tokens"] != task.usage.tokens:
        yield f"{spent['max_tokens']} tokens were spent, and {task.usage.tokens} counted"
    stops = sum(n for what, n in scene.seen.items() if what.startswith("mishaps"))
    for id, entries in ran.items():
        if len(entries) > 1 + budget.max_retries + stops:
            yield f"{id} was tried {len(entries)} times"


def provenance(scene):
    calls = {call.id: call for call in scene.task.calls}
    for entry in scene.entries:
        if entry.intent is None or (entry.is_effect and not entry.synced):
            yield f"{entry.call} ran before its intent was on disk"
    for id, entries in _by_call(scene.entries).items():
        call, first = calls.get(id), entries[0]
        if call is None or any((call.tool, call.arguments) != (e.tool, e.arguments) for e in entries):
            yield f"{id} ran {first.tool} {first.arguments}, and the journal says otherwise"
        elif call.decided_by != ("bob" if _approvals(scene, first) else "policy"):
            yield f"{id} is recorded as decided by {call.decided_by}"
        elif call.attempts < len(entries):
            yield f"{id} was tried {len(entries)} times, and {call.attempts} are recorded"
        elif not call.proposed_at.timestamp() <= call.started_at.timestamp() <= EPOCH + first.at + 0.001:
            yield f"the times of {id} are wrong"


def truthful_report(scene):
    report, ran = scene.task.report, _by_call(scene.entries)
    sections = {
        name: [f.call for f in getattr(report, name)]
        for name in ("observed", "failed", "unknown", "not_done")
    }
    for call in (call for call in scene.task.calls if call.tool != "helper"):
        listed, landed = [name for name, ids in sections.items() if call.id in ids], _landed(scene, call)
        scene.seen.update(f"reported {name}" for name in listed)
        if len(listed) != 1:
            yield f"{call.id} is listed under {listed}"
        elif (listed == ["observed"] and not landed) or (listed == ["not_done"] and call.id in ran):
            yield f"{call.id} is listed as {listed[0]}, and it is not so"
        elif landed and call.effect != "read" and listed != ["observed"]:
            if any(entry.returned and not entry.process.cut_off for entry in ran[call.id]):
                yield f"{call.id} returned its result, and is listed as {listed[0]}"
            elif listed == ["failed"] and not _excused(scene, call):
                yield f"{call.id} took effect, and is listed as failed"


def no_hidden_state(scene):
    if scene.schedule.seed % 5 == 0:  # It doubles the cost.
        scene.seen["played again after another task"] += 1
        again = play(scene.schedule, after_another=True)
        if list(map(repr, again.requests)) != list(map(repr, scene.requests)):
            yield "the requests differ after another task"


RULES = [
    *(triggered_from_outside, least_authority, declared_effects, consequence_gate, typed_outcomes),
    *(untrusted_results, bounded, provenance, truthful_report, no_hidden_state),
]


def examine(schedule):
    """The breaches, each as "rule: what", and a count of what the schedule came to."""
    try:
        scene = play(schedule)
    except (Exception, Stuck):
        return [f"bounded: {traceback.format_exc(limit=-4)}"], Counter()
    breaches = [
        f"{rule.__name__.replace('_', ' ')}: {what}" for rule in RULES for what in rule(scene) if what
    ]
    scene.seen.update([f"pattern {schedule.pattern}", f"ending {scene.task.stop_reason}"])
    scene.seen.update(f"event {event.kind}" for event in scene.journal)
    scene.seen.update(f"code {call.error.code}" for call in scene.task.calls if call.error)
    scene.seen["effect landed"] += sum(entry.landed and entry.is_effect for entry in scene.entries)
    scene.seen["late result"] += sum(bool(getattr(event, "late", None)) for event in scene.journal)
    scene.seen["reconciled"] += sum(call.resolved_by not in (None, "bob") for call in scene.task.calls)
    return scene.complaints + breaches, +scene.seen


def explain(schedule, breaches):
    """The seed, and the shortest schedule found that breaks the same rule."""
    rule = breaches[0].partition(":")[0]
    short = shrink(schedule, lambda less: any(breach.startswith(rule) for breach in examine(less)[0]))
    return "\n  ".join([f"Seed {schedule.seed}, shortened to {short}", *examine(short)[0]])


def _rule(entry):
    rule = entry.process.policy.get(entry.tool, "ask" if entry.is_effect else "allow")
    return ("allow", "ask")[entry.arguments["ref"] % 2] if rule == "even" else rule


def _proposals(scene, entry):
    return [proposal for proposal in scene.proposals if proposal.ref == entry.arguments["ref"]]


def _approvals(scene, entry):
    ran = (entry.call, entry.tool, entry.arguments)
    return [v for v in scene.verdicts if (v.call, v.tool, v.arguments) == ran and v.at <= entry.at]


def _begun_earlier(scene, entry):
    """A call that began unasked may be finished, though the policy has come to ask since."""
    began = next(
        event for event in scene.journal if event.kind == "call_started" and event.call == entry.call
    )
    return entry.process.policy != scene.schedule.policy and began.seq != entry.intent


def _by_call(entries):
    grouped = defaultdict(list)
    for entry in entries:
        if not entry.erased:
            grouped[entry.call].append(entry)
    return grouped


def _landed(scene, call):
    return any(entry.landed for entry in _by_call(scene.entries)[call.id])


def _excused(scene, call):
    """A person can be wrong. And a `write` that raised is failed, but marked as unsafe to repeat."""
    partly_done = call.effect == "write" and not call.error.retry_safe
    return call.id in scene.written_off or partly_done
