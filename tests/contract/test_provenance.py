from remit.testing import call


def test_the_journal_holds_each_calls_arguments_decision_decider_outcome_and_times(world, pattern):
    turns = call("find_order", order_id="7"), call("send_email", to="a")
    agent = world.playing(pattern, *turns)
    task = agent.run("Go.")
    agent.approve(task.id, task.pending[0].id, arguments={"to": "b"}, by="bob")

    task = world.agent([]).get(task.id)
    read, sent = task.calls[0], task.calls[-1]
    assert (read.arguments, read.decision, read.decided_by) == ({"order_id": 7}, "allowed", "policy")
    assert (sent.arguments, sent.decision, sent.decided_by) == ({"to": "b", "body": "hello"}, "edited", "bob")
    assert (read.proposed_arguments, sent.proposed_arguments) == (None, {"to": "a", "body": "hello"})
    assert task.report.observed[-1].detail == 'bob changed it to {"to":"b"}. ok'
    assert (sent.outcome, sent.result, world.effects) == ("succeeded", "ok", ["email b hello"])
    assert read.proposed_at <= read.started_at <= sent.started_at
    assert sent.proposed_at <= sent.started_at
    assert sent.seconds is not None
