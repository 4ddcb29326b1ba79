"""The bootstrap file of the Worker Bootstrap Contract, with its fields in snake_case."""

import json
import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any


class BootstrapError(Exception):
    """There is no bootstrap file, or it cannot be used."""


@dataclass(frozen=True)
class Run:
    run_id: str
    session_id: str = ""
    trace_id: str = ""


@dataclass(frozen=True)
class Participant:
    participant_id: str
    agent_id: str
    display_name: str = ""
    role: str = ""


@dataclass(frozen=True)
class Runtime:
    base_url: str
    api_key: str = field(default="", repr=False)  # kept out of logs
    timeout_ms: int = 10_000


@dataclass(frozen=True)
class Execution:
    mode_name: str
    mode_version: str
    configuration_version: str
    ttl_ms: int
    policy_version: str = ""
    scenario_ref: str = ""
    initiator_participant_id: str = ""
    tags: list[str] = field(default_factory=list)
    requester: str = ""


@dataclass(frozen=True)
class Session:
    participants: list[str]
    context: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Agent:
    framework: str
    manifest: dict[str, Any] = field(default_factory=dict)
    framework_config: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Kickoff:
    message_type: str
    payload: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Bootstrap:
    """Everything that a worker needs to take part in a run. The run's inputs are in `session.context`."""

    run: Run
    participant: Participant
    runtime: Runtime
    execution: Execution
    session: Session
    agent: Agent
    kickoff: Kickoff | None = None

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def participant_id(self) -> str:
        return self.participant.participant_id

    @property
    def framework(self) -> str:
        return self.agent.framework


def load_bootstrap(path: str | Path | None = None) -> Bootstrap:
    """Read the file at `path`, or else the one that MACP_BOOTSTRAP_FILE names."""
    path = path or os.environ.get("MACP_BOOTSTRAP_FILE")
    if not path:
        raise BootstrapError("MACP_BOOTSTRAP_FILE is not set; the host sets it when it starts a worker")
    try:
        data = json.loads(Path(path).read_bytes())
        return Bootstrap(
            run=_section(Run, data["run"]),
            participant=_section(Participant, data["participant"]),
            runtime=_section(Runtime, data["runtime"]),
            execution=_section(Execution, data["execution"]),
            session=_section(Session, data["session"]),
            agent=_section(Agent, data["agent"]),
            kickoff=_section(Kickoff, data["kickoff"]) if data.get("kickoff") else None,
        )
    except KeyError as error:
        raise BootstrapError(f"cannot use the bootstrap file {path}: it has no {error}") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise BootstrapError(f"cannot use the bootstrap file {path}: {error}") from None


def _section(kind: Any, data: dict[str, Any]) -> Any:
    """Build the dataclass `kind` from an object with keys in camelCase. Unknown keys and nulls are ignored."""
    given = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in data.items()}
    return kind(**{f.name: given[f.name] for f in fields(kind) if given.get(f.name) is not None})
