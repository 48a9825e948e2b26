"""The benchmark's results, kept on disk from the first one on."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

WEFT = "Weft"


@dataclass
class Timing:
    workload: str
    by: str
    seconds: float | None
    error: str


@dataclass
class Results:
    path: Path
    dry: bool
    machine: str = "no machine"
    # Each check's error, which is empty if it passed.
    checks: dict[str, str] = field(default_factory=dict)
    timings: list[Timing] = field(default_factory=list)

    def save(self) -> None:
        contents = {name: value for name, value in asdict(self).items() if name != "path"}
        partial = self.path.with_name(f"{self.path.name}.partial")
        partial.write_text(json.dumps(contents, indent=1))
        partial.replace(self.path)

    def add_check(self, name: str, error: str) -> None:
        self.checks[name] = error
        if error:
            print(f"FAILED {name}: {error}", flush=True)
        self.save()

    def add_time(self, workload: str, by: str, seconds: float | None, error: str) -> None:
        # What a peer takes on a CPU says nothing.
        self.timings.append(Timing(workload, by, None if self.dry else seconds, error))
        print(f"{workload}, {by}: {error or 'done'}", flush=True)
        self.save()

    def has_failed(self) -> bool:
        """A peer that cannot run is no failure of Weft's, but a dry run is there to find that."""
        counted = [each for each in self.timings if self.dry or each.by.startswith(WEFT)]
        return any(self.checks.values()) or any(each.error for each in counted)

    def summary(self) -> str:
        passed = sum(not error for error in self.checks.values())
        lines = ["", f"{passed} of {len(self.checks)} checks passed on {self.machine}."]
        if self.dry:
            return "\n".join([*lines, "This was a dry run, which measures nothing."])
        lines.append("Times are measured. Above 1, Weft's own choice of tiles is the faster.")
        own = {each.workload: each.seconds for each in self.timings if each.by == WEFT}
        for workload in dict.fromkeys(each.workload for each in self.timings):
            lines.append(f"\n{workload}")
            for each in (each for each in self.timings if each.workload == workload):
                cell = f"{each.seconds * 1e6:12.1f} us" if each.seconds else f"  {each.error}"
                weft = own.get(workload)
                ratio = f"{each.seconds / weft:8.2f}" if each.seconds and weft else ""
                lines.append(f"  {each.by:28}{cell}{ratio}")
        return "\n".join(lines)
