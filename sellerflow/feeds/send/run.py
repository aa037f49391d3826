"""What the parts of one sender run share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.errors import Refused, Throttled, Transient, WarehouseUnavailable
from sellerflow.feeds.model.outcome import SendOutcome
from sellerflow.feeds.model.pacing import NEVER
from sellerflow.feeds.store.backlog import Backlog
from sellerflow.feeds.store.submissions import SubmissionStore
from sellerflow.runtime import Runtime


@dataclass
class Run:
    """One account's run. It tracks errors by the name of the work, so that one failure stops nothing else."""

    runtime: Runtime
    account: str
    api: SpApi
    submissions: SubmissionStore
    outcome: SendOutcome
    backlog: Backlog = field(default_factory=Backlog)
    retry_at: dict[str, datetime] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """The last error of each piece of work that has not succeeded since."""
    failing: set[str] = field(default_factory=set)
    """The work whose last attempt met an error or a 429."""

    def __post_init__(self) -> None:
        self.clock, self.settings = self.runtime.clock, self.runtime.settings.feeds

    def is_due(self, name: str) -> bool:
        return name not in self.retry_at or self.retry_at[name] <= self.clock.now()

    def postpone(self, name: str, delay: timedelta | None = None) -> datetime:
        self.retry_at[name] = self.clock.now() + (delay or self.settings.poll_interval)
        return self.retry_at[name]

    @contextmanager
    def isolate_errors(self, name: str) -> Iterator[None]:
        """Catch an error from Amazon and schedule a retry. Work that Amazon refuses is not retried in this run."""
        self.failing.add(name)
        try:
            yield
        except WarehouseUnavailable:
            raise
        except Throttled as refusal:
            self.postpone(name, refusal.retry_after)
        except Transient as error:
            self.errors[name] = str(error)
            self.postpone(name)
        except (Refused, AccessDenied) as error:
            self.errors[name] = str(error)
            self.retry_at[name] = NEVER
        else:
            self.failing.remove(name)
            self.errors.pop(name, None)
