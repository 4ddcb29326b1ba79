"""Take part in a run of macp-host from your own process."""

from .answers import AnswerError
from .bootstrap import Bootstrap, BootstrapError, load_bootstrap
from .builder import MacpMessageBuilder, Message
from .client import ControlPlaneClient, ControlPlaneError, Said
from .wrappers import run_crew, run_function, run_graph, run_runnable

__all__ = [
    "AnswerError",
    "Bootstrap",
    "BootstrapError",
    "ControlPlaneClient",
    "ControlPlaneError",
    "MacpMessageBuilder",
    "Message",
    "Said",
    "load_bootstrap",
    "run_crew",
    "run_function",
    "run_graph",
    "run_runnable",
]
