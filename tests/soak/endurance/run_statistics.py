"""Thread-safe counts of a run's outcomes and faults."""

import threading
from collections import Counter, defaultdict

MAX_FAULTS = 20


class RunStatistics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.faults: list[str] = []
        self.requests = 0

    def record_outcome(self, scenario: str, outcome: str) -> None:
        with self._lock:
            self._outcomes[scenario][outcome] += 1

    def record_request(self, protocol: str, version: str) -> None:
        self.record_outcome(f"requests over {protocol}", version)
        with self._lock:
            self.requests += 1

    def record_fault(self, scenario: str, text: str) -> None:
        self.record_outcome(scenario, "FAULT")
        self.faults.append(f"{scenario}: {text}")

    @property
    def has_too_many_faults(self) -> bool:
        return len(self.faults) >= MAX_FAULTS

    def format_table(self) -> str:
        lines = [f"{'SCENARIO':<44}{'COUNT':>8}  OUTCOMES"]
        for scenario, outcomes in sorted(self._outcomes.items()):
            listed = ", ".join(f"{outcome} {count}" for outcome, count in outcomes.most_common())
            lines.append(f"{scenario:<44}{outcomes.total():8}  {listed}")
        return "\n".join(lines)
