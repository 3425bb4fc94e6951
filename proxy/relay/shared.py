"""What the exchanges of one worker share."""

from dataclasses import dataclass, field

from proxy.config.settings import Settings
from proxy.log.journal import Journal
from proxy.relay.memory import Memory
from proxy.relay.upstream import Upstreams


@dataclass(slots=True)
class Shared:
    settings: Settings
    journal: Journal
    upstreams: Upstreams = field(default_factory=Upstreams)
    memory: Memory = field(default_factory=Memory)
