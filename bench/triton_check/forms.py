"""Which forms of the matrix and copy instructions a module uses, and which the docs own up to."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs" / "ptx-interpreter.md"
INSTRUCTION = re.compile(r"\b((?:ldmatrix|stmatrix|mma|wgmma|cp|mbarrier|fence)\.[\w.:]+)([^;]*);")


def form_of(spelling: str, operands: str) -> str:
    """The spelling less what changes nothing, with the operands that choose a layout."""
    form = re.sub(r"\.(sync|aligned|tile)\b|::cta", "", spelling)
    if form.startswith("wgmma.mma_async"):
        *_, left, right = (each.strip() for each in operands.split(","))
        major = {"0": "K", "1": "MN"}
        form += f" A={'registers' if operands.count('{') == 2 else major[left]} B={major[right]}"
    return form


def key_of(form: str) -> tuple[str, ...]:
    """Modifiers may come in any order."""
    return tuple(sorted(re.split(r"[. ]", form)))


def forms_in(modules: list[str]) -> dict[tuple[str, ...], str]:
    code = re.sub(r"//.*", "", "\n".join(modules))
    return {key_of(form): form for form in {form_of(*each) for each in INSTRUCTION.findall(code)}}


def listed_as_unconfirmed() -> set[tuple[str, ...]]:
    section = DOCS.read_text().split("### Unconfirmed forms")[1].split("\n#")[0]
    return {key_of(form) for form in re.findall(r"`([^`]+)`", section)}
