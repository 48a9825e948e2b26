"""What a bundle holds. Paths are relative to its folder."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Check:
    name: str
    program: str
    # A tensor file, or "random".
    inputs: str
    expected: str


@dataclass
class Workload:
    """Something to time: a family of kernels or a model, with the sizes that its peers need."""

    name: str
    family: str
    sizes: list[int]
    model: str
    program: str
    # Programs with other tiles, by their --blocks.
    candidates: dict[str, str] = field(default_factory=dict)

    @property
    def is_model(self) -> bool:
        return self.family in ("gpt2", "bert")


@dataclass
class Manifest:
    target: str
    # Small sizes, for the interpreter and the CPU.
    dry: bool
    checks: list[Check]
    workloads: list[Workload]

    def save(self, bundle: Path) -> None:
        (bundle / "manifest.json").write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, bundle: Path) -> "Manifest":
        saved = json.loads((bundle / "manifest.json").read_text())
        checks = [Check(**each) for each in saved["checks"]]
        workloads = [Workload(**each) for each in saved["workloads"]]
        return cls(saved["target"], saved["dry"], checks, workloads)


def argument_types(model: str) -> list[tuple[tuple[int, ...], str]]:
    """The shape and element type of each argument of a StableHLO module's main function."""
    signature = model.split("@main(", 1)[1].split("->", 1)[0]
    types = [found.split("x") for found in re.findall(r"tensor<(\w+)>", signature)]
    return [(tuple(map(int, shape)), element) for *shape, element in types]
