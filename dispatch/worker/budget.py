"""How much one worker holds in flight."""

import resource
from collections import Counter

from dispatch.rules.values import MIB

MAX_DELIVERIES = 20_000
MAX_BYTES = 128 * MIB
_SPARE_FILES = 200
_SHARE = 3  # a capability may hold this many times what is still free, so none ever gets all


class Budget:
    def __init__(self) -> None:
        self.free_count = min(MAX_DELIVERIES, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES)
        self.free_bytes = MAX_BYTES
        self.pairs: Counter[tuple[str, str]] = Counter()
        self._counts: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    def admits(self, capability: str) -> bool:
        return (
            self._counts[capability] < _SHARE * self.free_count and self._bytes[capability] < _SHARE * self.free_bytes
        )

    def take(self, agent_id: str, capability: str, size: int) -> None:
        self._add(agent_id, capability, 1, size)

    def give_back(self, agent_id: str, capability: str, size: int) -> None:
        self._add(agent_id, capability, -1, -size)
        if not self.pairs[agent_id, capability]:
            del self.pairs[agent_id, capability]

    def _add(self, agent_id: str, capability: str, count: int, size: int) -> None:
        self.free_count -= count
        self.free_bytes -= size
        self._counts[capability] += count
        self._bytes[capability] += size
        self.pairs[agent_id, capability] += count
