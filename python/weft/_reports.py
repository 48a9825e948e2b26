"""What `report` and `sweep` return."""

import html
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload


class _Printed:
    """The forms that the command line prints."""

    def __init__(self, forms: Mapping[str, str]) -> None:
        self._forms = forms

    def __repr__(self) -> str:
        return self._forms["text"]

    def to_json(self) -> str:
        return self._forms["json"]

    def to_csv(self) -> str:
        return self._forms["csv"]

    def to_html(self) -> str:
        """One page with charts, which needs no other file."""
        return self._forms["html"]

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles leave the notebook's alone.
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'


class Report(_Printed, Mapping[str, Any]):
    """Where a model's time goes. Its keys are those of `weft report --json`."""

    def __init__(self, forms: Mapping[str, str]) -> None:
        super().__init__(forms)
        self._values: dict[str, Any] = json.loads(forms["json"])

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Sweep(_Printed, Sequence[dict[str, Any]]):
    """A model's cost at several sizes and on several targets, as `weft sweep --json` lists it."""

    def __init__(self, forms: Mapping[str, str]) -> None:
        super().__init__(forms)
        self._points: list[dict[str, Any]] = json.loads(forms["json"])

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...
    def __getitem__(self, index: int | slice) -> dict[str, Any] | list[dict[str, Any]]:
        return self._points[index]

    def __len__(self) -> int:
        return len(self._points)
