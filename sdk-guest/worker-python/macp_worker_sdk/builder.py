"""Builds the messages that a worker sends to a run."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .bootstrap import Bootstrap

Message = dict[str, Any]
"""The body of POST /runs/{id}/messages."""


@dataclass(frozen=True)
class MacpMessageBuilder:
    """Builds messages. Each gets its id when it is built, so the run accepts it only once, however often it is sent.

    Recipients are for information only: every participant sees every message.
    """

    run_id: str
    participant_id: str
    framework: str
    agent_id: str

    @classmethod
    def of(cls, ctx: Bootstrap) -> "MacpMessageBuilder":
        return cls(ctx.run_id, ctx.participant_id, ctx.framework, ctx.participant.agent_id)

    def message(self, message_type: str, payload: Mapping[str, Any], recipients: Sequence[str] = ()) -> Message:
        """Build a message of any type. The payload's keys are in camelCase or snake_case."""
        return {
            "messageId": str(uuid.uuid4()),
            "from": self.participant_id,
            "to": list(recipients),
            "messageType": message_type,
            "payload": dict(payload),
            "metadata": {"framework": self.framework, "agentRef": self.agent_id},
        }

    def evaluation(
        self, proposal_id: str, recommendation: str, confidence: float, reason: str, recipients: Sequence[str] = ()
    ) -> Message:
        """Build an Evaluation that recommends APPROVE, REVIEW, BLOCK or REJECT, with a confidence from 0 to 1."""
        payload = {"proposalId": proposal_id, "recommendation": recommendation, "confidence": confidence, "reason": reason}
        return self.message("Evaluation", payload, recipients)

    def objection(self, proposal_id: str, severity: str, reason: str, recipients: Sequence[str] = ()) -> Message:
        """Build an Objection with a severity of low, medium, high or critical."""
        return self.message("Objection", {"proposalId": proposal_id, "severity": severity, "reason": reason}, recipients)

    def vote(self, proposal_id: str, vote: str, reason: str, recipients: Sequence[str] = ()) -> Message:
        """Build a Vote of APPROVE, REJECT or ABSTAIN."""
        return self.message("Vote", {"proposalId": proposal_id, "vote": vote, "reason": reason}, recipients)

    def commitment(self, ctx: Bootstrap, action: str, positive: bool, reason: str, recipients: Sequence[str] = ()) -> Message:
        """Build the Commitment that ends the run. The session's versions come from `ctx`."""
        payload = {
            "commitmentId": str(uuid.uuid4()),
            "action": action,
            "outcomePositive": positive,
            "reason": reason,
            "authorityScope": ctx.participant.role or "session",
            "modeVersion": ctx.execution.mode_version,
            "configurationVersion": ctx.execution.configuration_version,
            "policyVersion": ctx.execution.policy_version,
        }
        return self.message("Commitment", payload, recipients)

    def signal(self, signal_type: str, data: str = "", confidence: float = 0, recipients: Sequence[str] = ()) -> Message:
        """Build a Signal, which has no effect on the session. The other participants get `data` in base64."""
        payload = {"signalType": signal_type, "data": data, "confidence": confidence}
        return self.message("Signal", payload, recipients)
