"""Ready-made workers. Each answers the proposals of a decision, and returns when voting begins or the run ends.

They only call methods on a framework's objects, so this module imports no framework.
"""

import json
from collections.abc import Callable
from typing import Any

from .answers import build_answer
from .bootstrap import Bootstrap, load_bootstrap
from .builder import MacpMessageBuilder
from .client import ControlPlaneClient, Said

ToInput = Callable[[Bootstrap, Said], Any]
ToAnswer = Callable[[Any], Any]


def run_function(judge: Callable[[Bootstrap, Said], Any]) -> None:
    """Answer with a function.

    `judge` returns `recommendation`, `confidence` and `reason` to evaluate, or `severity` and `reason` to object.
    """
    ctx = load_bootstrap()
    client = ControlPlaneClient(ctx)
    builder = MacpMessageBuilder.of(ctx)
    for proposal in client.proposals():
        answer = build_answer(builder, proposal.proposal_id, judge(ctx, proposal))
        sent = client.send_unless_late(answer)
        if not sent:
            print(json.dumps({"message": "the answer came too late", "proposalId": proposal.proposal_id}))
            return


def _inputs(ctx: Bootstrap, proposal: Said) -> dict[str, Any]:
    return {"proposal": proposal.payload, **ctx.session.context}


def _answer(invoke: Callable[[Any], Any], given: Any, to_answer: ToAnswer | None) -> Any:
    before = dict(given) if isinstance(given, dict) else {}
    output = invoke(given)
    if to_answer:
        return to_answer(output)
    if not isinstance(output, dict):
        return output
    # A graph returns its inputs along with its answer. Drop them, because an input may be named `severity`.
    fresh = {key: value for key, value in output.items() if not (isinstance(value, str) and before.get(key) == value)}
    messages = fresh.get("messages")
    if isinstance(messages, list):
        fresh["messages"] = [m for m in messages if getattr(m, "type", "") != "human" and m not in before.get("messages", ())]
    return fresh


def run_graph(graph: Any, *, to_input: ToInput | None = None, to_answer: ToAnswer | None = None) -> None:
    """Answer with a compiled LangGraph graph. A graph that keeps `messages` also gets its input as a user message."""

    def state(ctx: Bootstrap, proposal: Said) -> dict[str, Any]:
        inputs = _inputs(ctx, proposal)
        if "messages" in getattr(graph, "channels", ()):
            inputs.setdefault("messages", [{"role": "user", "content": json.dumps(inputs, ensure_ascii=False)}])
        return inputs

    def judge(ctx: Bootstrap, proposal: Said) -> Any:
        # A graph with a checkpointer refuses to run without a thread.
        config = {"configurable": {"thread_id": f"{ctx.run_id}/{ctx.participant_id}/{proposal.proposal_id}"}}
        return _answer(lambda given: graph.invoke(given, config), (to_input or state)(ctx, proposal), to_answer)

    run_function(judge)


def run_runnable(runnable: Any, *, to_input: ToInput = _inputs, to_answer: ToAnswer | None = None) -> None:
    """Answer with a LangChain runnable."""
    run_function(lambda ctx, proposal: _answer(runnable.invoke, to_input(ctx, proposal), to_answer))


def run_crew(crew: Any, *, to_input: ToInput = _inputs, to_answer: ToAnswer | None = None) -> None:
    """Answer with a CrewAI crew."""

    def judge(ctx: Bootstrap, proposal: Said) -> Any:
        return _answer(lambda given: crew.kickoff(inputs=given), to_input(ctx, proposal), to_answer)

    run_function(judge)
