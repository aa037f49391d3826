"""Checks that compare what reached the sandbox with the desired state. They never read the product's tables."""

from bisect import bisect
from collections import defaultdict

from tests.campaign.feeds.desired_state import FBA_ONLY, FIELDS, HELD, UNLISTED, Key

_EXTRA_UNITS = "a unit is offered that the newest snapshot lacks"
_UNPASSED_PRICE = "a price is live that was neither passed nor released"
_BLOCKED_VIOLATIONS = {
    (HELD, "price"): _UNPASSED_PRICE,
    (HELD, "inventory"): "a zero went out that the guards should hold",
    (UNLISTED, "price"): "a value went out for a SKU that is not listed",
    (UNLISTED, "inventory"): "a value went out for a SKU that is not listed",
    (FBA_ONLY, "inventory"): "a quantity went out for a SKU that only Amazon fulfils",
}


class FeedInvariants:
    def __init__(self, amazon, desired):
        self._catalogue, self._desired = amazon.sp_api.catalogue, desired
        self.stopped = {}
        """The accounts for which nothing may be sent at present, each with a phrase such as `during a pause`."""
        self._forbidden_calls = []
        self._run_starts, self._last_upload, self._uploads = [], {}, {}

    def note_run(self):
        self._run_starts.append(self._desired.now())

    def note_call(self, operation, account):
        if operation == "upload":
            self._last_upload[account] = self._desired.now()
        elif operation in ("create_feed", "patch_listing") and (when := self.stopped.get(account)):
            self._forbidden_calls.append((f"something left {when}", f"{account} called {operation}"))

    def note_feed(self, feed):
        self._uploads[feed.id] = self._last_upload[feed.account]

    def check_history(self):
        """Check every value sent so far. This must pass however the last run ended."""
        _fail_on([*self._forbidden_calls, *self._write_violations()])

    def check_zeros(self):
        """Check that every allowed zero is live. One run without faults must achieve that, with no other help."""
        desired = self._desired
        _fail_on(
            ("a zero that the guards passed did not land", f"{key} is {live}")
            for key in desired.history
            if key.account not in self.stopped and desired.newest(key) == 0 and desired.is_allowed(key)
            if (live := self.live(key)) != 0
        )

    def check_live(self):
        """Check that Amazon has the newest values. Call it once all holds are resolved and everything is sent."""
        assert self._desired.history
        _fail_on(self._live_violations())

    def live(self, key):
        if key.kind == "inventory":
            return self._catalogue.quantity(key.account, key.sku)
        if key.kind == "price":
            return self._catalogue.price(key.account, key.sku, key.marketplace)
        return _unwrap(self._catalogue.listing(key.account, key.sku, key.marketplace).attributes["item_name"])

    def _live_violations(self):
        for key, history in self._desired.history.items():
            live, newest = self.live(key), history[-1]
            wanted = newest.value if self._desired.is_allowed(key) else None
            if live != wanted:
                detail = f"{key} is {live} of {_describe_history(history)}"
                if key.kind == "inventory" and (live or 0) > newest.value:
                    yield _EXTRA_UNITS, detail
                yield "Amazon differs from the desired state", detail

    def _write_violations(self):
        last_sent_index = defaultdict(int)
        for write in sorted(
            [*self._catalogue.history, *self._catalogue.ignored], key=lambda each: each.sequence
        ):
            # `checked` is the last time at which the sender must have seen newer values: for a feed its upload,
            # and for a patch the start of its run.
            starts = self._run_starts
            checked = (
                self._uploads[write.feed_id] if write.feed_id else starts[bisect(starts, write.sequence) - 1]
            )
            for kind, field in FIELDS.items():
                if field in write.values:
                    key = Key(
                        write.account, kind, "" if kind == "inventory" else write.marketplace, write.sku
                    )
                    value, history = _unwrap(write.values[field]), self._desired.history.get(key, [])
                    known = [wanted for wanted in history if wanted.wanted_at < write.sequence]
                    violations, last_sent_index[key] = _check_value(
                        kind, value, known, last_sent_index[key], checked, write.sequence
                    )
                    for violation in violations:
                        when = f"{write.submitted_at:%d %T}"
                        yield violation, f"{key} got {value} of {_describe_history(known)} at {when}"


def _check_value(kind, value, history, last_sent_index, checked, sent):
    """Return the promises that a sent value breaks, and the index in `history` of the newest value sent so far."""
    newest = max((index for index, wanted in enumerate(history) if wanted.recorded_at < checked), default=0)
    indexes = [index for index, wanted in enumerate(history) if wanted.value == value]
    current = [index for index in indexes if index >= max(last_sent_index, newest)]
    if allowed := [index for index in current if history[index].allowed_at < sent]:
        return [], allowed[0]
    if current:
        violations = [_BLOCKED_VIOLATIONS[history[current[0]].blocked_by, kind]]
    elif not indexes:
        violations = ["a value went out that was never wanted"]
    elif indexes[-1] < last_sent_index:
        violations = ["an older value was sent after a newer one"]
    else:
        violations = ["a stale value went out"]
    if kind == "inventory" and all(value > wanted.value for wanted in history[newest:]):
        violations.append(_EXTRA_UNITS)
    if kind == "price" and not any(history[index].allowed_at < sent for index in indexes):
        violations.append(_UNPASSED_PRICE)
    return violations, last_sent_index


def _fail_on(violations):
    """Fail with one example of each promise that was broken."""
    examples = dict(reversed(list(violations)))
    assert not examples, "\n".join(f"{promise}: {detail}" for promise, detail in examples.items())


def _describe_history(history):
    return ", ".join(
        f"{wanted.value}" + (f" ({wanted.blocked_by})" if wanted.blocked_by else "") for wanted in history
    )


def _unwrap(value):
    return value[0]["value"] if isinstance(value, list) else value
