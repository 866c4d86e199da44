"""What the reports of the steps have in common."""

import json
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Self, get_args

from ferry import _core


def _typed(kind: Any, value: Any) -> Any:
    """A field of the JSON, with the parts that are classes made into them."""
    inner: Any = next((each for each in (kind, *get_args(kind)) if is_dataclass(each)), None)
    if inner is None or value is None:
        return value
    return [inner(**each) for each in value] if isinstance(value, list) else inner(**value)


@dataclass(frozen=True, kw_only=True)
class Report:
    """It prints as the step's command does."""

    _text: bytes = field(repr=False)

    @classmethod
    def parse(cls, encoded: str, text: bytes, **more: Any) -> Self:
        """From the step's JSON and text. Raises DeclinedError if it did not write its result."""
        kinds = {each.name: each.type for each in fields(cls)}
        values = {key: _typed(kinds[key], value) for key, value in json.loads(encoded).items()}
        report = cls(**values, **more, _text=text)
        if not values.get("written", True):
            raise DeclinedError(report)
        return report

    def __str__(self) -> str:
        # Names in a model, and of files, need not be UTF-8.
        return self._text.decode(errors="backslashreplace").rstrip("\n")


@dataclass(frozen=True, kw_only=True)
class CheckedReport(Report):
    """Of a step that must keep the answers. A result that differs is never written."""

    check: dict[str, Any]

    @property
    def checked(self) -> bool:
        """False if the check could not be run, for which `check` has the reason."""
        return bool(self.check["verdict"] == "agrees")


class DeclinedError(_core.Error):
    """The result was too slow or past the budget, and was not written. `report` is the step's."""

    def __init__(self, report: Any) -> None:
        super().__init__(report)
        self.report = report
