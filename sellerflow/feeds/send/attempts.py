"""Keep a trouble with one piece of a sender's work from stopping the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sellerflow.amazon.sp_api import AccessDenied
from sellerflow.core.clock import Clock
from sellerflow.errors import Refused, Throttled, Transient, WarehouseUnavailable

NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass
class Attempts:
    """What one run remembers of its pieces of work, each by its name."""

    clock: Clock
    interval: timedelta
    retry_at: dict[str, datetime] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """What has gone wrong, and not right since."""
    failing: set[str] = field(default_factory=set)
    """The work whose last attempt met an error or a 429."""

    def is_due(self, name: str) -> bool:
        return name not in self.retry_at or self.retry_at[name] <= self.clock.now()

    def postpone(self, name: str, pause: timedelta | None = None) -> datetime:
        self.retry_at[name] = self.clock.now() + (pause or self.interval)
        return self.retry_at[name]

    @contextmanager
    def isolate_errors(self, name: str) -> Iterator[None]:
        """Note an error from Amazon, and when to try again. A refusal is not tried again in this run."""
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
