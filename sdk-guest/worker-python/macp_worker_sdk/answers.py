"""Finds an Evaluation or an Objection in what a framework returns."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from .builder import MacpMessageBuilder, Message

# The fields in which LangGraph's agents, LangChain's messages and their blocks, and CrewAI's outputs keep a result.
# The most structured fields come first.
_RESULT_FIELDS = ("structured_response", "parsed", "json_dict", "pydantic", "raw", "content", "text")


class AnswerError(ValueError):
    """An output is neither an Evaluation nor an Objection."""


def build_answer(builder: MacpMessageBuilder, proposal_id: str, output: Any) -> Message:
    """Build an Evaluation or an Objection from the first part of `output` that has a recommendation or a severity."""
    for found in _candidates(output):
        reason = str(_get(found, "reason") or "")
        if _get(found, "recommendation"):
            recommendation = _one_of(found, "recommendation", "APPROVE", "REVIEW", "BLOCK", "REJECT")
            return builder.evaluation(proposal_id, recommendation, _confidence(found), reason)
        if _get(found, "severity"):
            return builder.objection(proposal_id, _one_of(found, "severity", "low", "medium", "high", "critical"), reason)
    raise AnswerError(f"the output has no recommendation and no severity; add one, or map it with to_answer: {output!r:.500}")


def _candidates(value: Any) -> Iterator[Any]:
    """Yield the value, and then each value inside it that could be the answer."""
    if isinstance(value, str):
        yield from _objects_in(value)
    elif isinstance(value, list):
        for item in value:
            yield from _candidates(item)
    elif value is not None:
        yield value
        for name in _RESULT_FIELDS:
            yield from _candidates(_get(value, name))
        messages = _get(value, "messages")
        if isinstance(messages, list):
            yield from _candidates(messages[-1:])


def _objects_in(text: str) -> list[Any]:
    """Return the JSON objects in a model's prose or code fences, last first, because a conclusion follows its drafts."""
    objects = []
    end = 0
    while (start := text.find("{", end)) >= 0:
        end = start + 1
        with suppress(ValueError):
            found, end = json.JSONDecoder().raw_decode(text, start)
            objects.append(found)
    return objects[::-1]


def _get(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def _one_of(answer: Any, name: str, *allowed: str) -> str:
    given = _get(answer, name)
    text = str(getattr(given, "value", given)).strip().lower()  # an Enum has a value
    for word in allowed:
        if word.lower() == text:
            return word
    raise AnswerError(f"the output's {name} must be one of {', '.join(allowed)}, and not {given!r:.200}")


def _confidence(answer: Any) -> float:
    given = _get(answer, "confidence") or 0
    with suppress(TypeError, ValueError):
        if 0 <= float(given) <= 1:
            return float(given)
    raise AnswerError(f"the output's confidence must be a number from 0 to 1, and not {given!r:.200}")
