"""What the reports of the steps have in common."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ferry import _core

StepReport = TypeVar("StepReport")


@dataclass(frozen=True, kw_only=True)
class Report:
    """It prints as the step's command does."""

    _text: bytes = field(repr=False)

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


def unless_declined(kind: Callable[..., StepReport], encoded: str, text: bytes) -> StepReport:
    """The report of a step that may decline to write its result, from its JSON and its text."""
    fields = json.loads(encoded)
    report = kind(**fields, _text=text)
    if not fields["written"]:
        raise DeclinedError(report)
    return report
