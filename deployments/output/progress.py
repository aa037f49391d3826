"""A run's progress in the terminal: a bar during each stage, and a line of totals after it."""

from collections.abc import Callable

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)

from deployments.output import terminal
from deployments.output.health import show_health
from flows.context import ProgressListener
from sellerflow.core.summary import Summary
from sellerflow.health.verdict import Health
from sellerflow.ingest.pulls import Outcome
from sellerflow.ingest.totals import describe_totals


class TerminalProgress(ProgressListener):
    def __init__(self, show_verdict: Callable[[Health], None] = show_health) -> None:
        self.healthy = True
        self._show_verdict = show_verdict
        self._stage = ""
        self._steps = 0
        self._outcomes: list[Outcome] = []
        self._bar: Progress | None = None

    def stage_started(self, stage: str, steps: int) -> None:
        self.close()
        self._stage, self._steps, self._outcomes = stage, steps, []
        if not steps:
            terminal.show(f"{stage}: nothing to do")
        elif terminal.err.is_terminal:
            columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
            self._bar = Progress(
                SpinnerColumn(), *columns, TimeElapsedColumn(), console=terminal.err, transient=True
            )
            self._bar.add_task(stage, total=steps)
            self._bar.start()

    def pull_finished(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)
        if self._bar:
            self._bar.advance(self._bar.task_ids[0])
        if len(self._outcomes) == self._steps:
            self.close()
            terminal.show(f"{self._stage}: {describe_totals(self._outcomes)}")

    def show_note(self, text: str) -> None:
        terminal.show(text, "yellow")

    def show_summary(self, summary: Summary) -> None:
        self.close()
        terminal.show_summary(summary)

    def health_checked(self, health: Health) -> None:
        self.close()
        self.healthy = health.healthy
        self._show_verdict(health)

    def close(self) -> None:
        """Remove the bar, if one is drawn."""
        if self._bar:
            self._bar.stop()
            self._bar = None
