"""Where a result goes: standard output, and any files asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from twopart.cli.console import is_one_screen, show, tell
from twopart.cli.options import OUTPUT, Flag
from twopart.errors import FitError, InputError

if TYPE_CHECKING:
    from twopart.results import Result


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    json: Flag = False
    """Print JSON in place of the summary."""
    level: float = 0.95
    """The level of the intervals."""

    def check(self) -> None:
        """Refuse now what would fail after the wait."""
        if not 0 < self.level < 1:
            raise InputError(f"--level must be between 0 and 1, such as 0.95, not {self.level:g}.")

    def deliver(self, result: "Result[Any]") -> None:
        from twopart.output.records import estimate_record, strict_json

        show(strict_json(estimate_record(result._estimate, self.level)) if self.json else result.summary(self.level))
        # On a screen the summary has just shown them.
        if self.json or not is_one_screen():
            for note in result.notes:
                tell(f"note: {note}")
        if not result.converged:
            raise FitError("The estimation did not converge, so its numbers should not be reported.")
