"""What reached the sandbox against the desired state. Nothing here reads the product's tables."""

from bisect import bisect
from collections import defaultdict

from tests.campaign.desired_state import FBA_ONLY, FIELDS, HELD, UNLISTED, Key

_EXTRA_UNITS = "a unit is offered that the newest snapshot lacks"
_UNPASSED_PRICE = "a price is live that was neither passed nor released"
_BLOCKED = {
    (HELD, "price"): _UNPASSED_PRICE,
    (HELD, "inventory"): "a zero went out that the guards should hold",
    (UNLISTED, "price"): "a value went out for a SKU that is not listed",
    (UNLISTED, "inventory"): "a value went out for a SKU that is not listed",
    (FBA_ONLY, "inventory"): "a quantity went out for a SKU that only Amazon fulfils",
}


class FeedInvariants:
    def __init__(self, amazon, accounts, desired):
        self._catalogue, self._accounts, self._desired = amazon.sp_api.catalogue, accounts, desired
        self.stopped = {}
        """The accounts for which nothing may leave now, and when that is: `during a pause`, say."""
        self._escaped = []
        self._run_starts, self._last_upload, self._uploads = [], {}, {}

    def note_run(self):
        self._run_starts.append(self._desired.now())

    def note_call(self, operation, account):
        if operation == "upload":
            self._last_upload[account] = self._desired.now()
        elif operation in ("create_feed", "patch_listing") and (when := self.stopped.get(account)):
            self._escaped.append((f"something left {when}", f"{account} called {operation}"))

    def note_feed(self, feed):
        self._uploads[feed.id] = self._last_upload[feed.account]

    def check_history(self):
        """What must hold at any moment, however the last run ended."""
        _report([*self._escaped, *self._bad_writes()])

    def check_zeros(self):
        """What must hold after one calm run, with no help from a person or a newer snapshot."""
        desired = self._desired
        _report(
            ("a zero that the guards passed did not land", f"{key} is {live}")
            for key in desired.history
            if key.account not in self.stopped and desired.newest(key) == 0 and desired.is_allowed(key)
            if (live := self.live(key)) != 0
        )

    def check_live(self):
        """What must hold once all holds are answered and all has been sent."""
        assert self._desired.history
        _report(self._differences())

    def live(self, key):
        if key.kind == "inventory":
            return self._catalogue.quantity(key.account, key.sku)
        if key.kind == "price":
            return self._catalogue.price(key.account, key.sku, key.marketplace)
        return _plain(self._catalogue.listing(key.account, key.sku, key.marketplace).attributes["item_name"])

    def _differences(self):
        for key, history in self._desired.history.items():
            live, newest = self.live(key), history[-1]
            wanted = newest.value if self._desired.is_allowed(key) else None
            if live != wanted:
                detail = f"{key} is {live} of {_values(history)}"
                if key.kind == "inventory" and (live or 0) > newest.value:
                    yield _EXTRA_UNITS, detail
                yield "Amazon differs from the desired state", detail

    def _bad_writes(self):
        reached = defaultdict(int)
        for write in sorted([*self._catalogue.history, *self._catalogue.ignored], key=lambda each: each.turn):
            # A feed is checked once more after its upload. A patch is no older than the run that sends it.
            starts = self._run_starts
            checked = (
                self._uploads[write.feed_id] if write.feed_id else starts[bisect(starts, write.turn) - 1]
            )
            for kind, field in FIELDS.items():
                if field in write.values:
                    key = Key(
                        write.account, kind, "" if kind == "inventory" else write.marketplace, write.sku
                    )
                    value, history = _plain(write.values[field]), self._desired.history.get(key, [])
                    known = [wanted for wanted in history if wanted.begun < write.turn]
                    breaches, reached[key] = _judge(kind, value, known, reached[key], checked, write.turn)
                    detail = f"{key} got {value} of {_values(known)} at {write.submitted_at:%d %T}"
                    yield from ((breach, detail) for breach in breaches)


def _judge(kind, value, history, reached, checked, sent):
    """The promises that one value breaks, and its place in the history. `reached` is the place of the last."""
    newest = max((place for place, wanted in enumerate(history) if wanted.recorded < checked), default=0)
    places = [place for place, wanted in enumerate(history) if wanted.value == value]
    current = [place for place in places if place >= max(reached, newest)]
    if allowed := [place for place in current if history[place].allowed < sent]:
        return [], allowed[0]
    if current:
        breaches = [_BLOCKED[history[current[0]].blocked_by, kind]]
    elif not places:
        breaches = ["a value went out that was never wanted"]
    elif places[-1] < reached:
        breaches = ["an older value was sent after a newer one"]
    else:
        breaches = ["a stale value went out"]
    if kind == "inventory" and all(value > wanted.value for wanted in history[newest:]):
        breaches.append(_EXTRA_UNITS)
    if kind == "price" and not any(history[place].allowed < sent for place in places):
        breaches.append(_UNPASSED_PRICE)
    return breaches, reached


def _report(breaches):
    """Fail with one example of each promise that was broken."""
    examples = dict(reversed(list(breaches)))
    assert not examples, "\n".join(f"{promise}: {detail}" for promise, detail in examples.items())


def _values(history):
    return ", ".join(
        f"{wanted.value}" + (f" ({wanted.blocked_by})" if wanted.blocked_by else "") for wanted in history
    )


def _plain(value):
    return value[0]["value"] if isinstance(value, list) else value
