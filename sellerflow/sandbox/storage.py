"""An S3 that serves and takes files through signed links."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from xml.sax.saxutils import escape

from .wire import Answer, Operation, Refusal, Request, Subject
from .world import World

_DATE_FORMAT = "%Y%m%dT%H%M%SZ"


class Storage:
    def __init__(self, world: World) -> None:
        self._world = world
        self._subjects: dict[str, Subject] = {}
        self._readers: dict[str, Callable[[], bytes | None]] = {}
        self._content_types: dict[str, str] = {}
        self._receivers: dict[str, Callable[[Request], None]] = {}
        self._upload_types: dict[str, str] = {}
        # Each link is signed for the current session. Starting a new session makes all earlier links expire.
        self._session = 0

    def operations(self) -> list[Operation]:
        return [
            Operation("download", "GET", "/s3/{key:path}", self._subject, self._get, _injected_error),
            Operation("upload", "PUT", "/s3/{key:path}", self._subject, self._receive, _injected_error),
        ]

    def accept_upload(
        self, key: str, subject: Subject, content_type: str, receive: Callable[[Request], None]
    ) -> None:
        """Make the links to this key accept an upload, which must have exactly this content type."""
        self._subjects[key], self._upload_types[key], self._receivers[key] = subject, content_type, receive

    def put(
        self,
        key: str,
        subject: Subject,
        read: Callable[[], bytes | None],
        content_type: str = "application/octet-stream",
    ) -> None:
        """Make a file downloadable. `read` is called at each download, and returns None once the file is gone."""
        self._subjects[key], self._readers[key], self._content_types[key] = subject, read, content_type

    def link(self, request: Request, key: str, life: timedelta) -> tuple[str, datetime]:
        """Sign a new link on the host that `request` came to. Returns the link and its expiry."""
        signed_at = self._world.now().replace(microsecond=0)
        upload_type = self._upload_types.get(key)
        query = {
            "X-Amz-Security-Token": self._security_token(),
            "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
            "X-Amz-Date": signed_at.strftime(_DATE_FORMAT),
            "X-Amz-SignedHeaders": "content-type;host" if upload_type else "host",
            "X-Amz-Expires": str(int(life.total_seconds())),
            "X-Amz-Credential": f"SANDBOX/{signed_at:%Y%m%d}/us-east-1/s3/aws4_request",
        }
        query["X-Amz-Signature"] = self._signature(key, query, upload_type)
        return f"http://{request.headers['host']}/s3/{key}?{urlencode(query)}", signed_at + life

    def expire_links(self) -> None:
        self._session += 1

    def _security_token(self) -> str:
        return f"sandbox/{self._world.seeded_hex(32, 'session', self._session)}+=="

    def _signature(self, key: str, query: dict[str, str], upload_type: str | None) -> str:
        return self._world.seeded_hex(64, "signature", key, sorted(query.items()), upload_type)

    def _subject(self, request: Request) -> Subject:
        return self._subjects.get(request.params["key"], Subject())

    def _verified_key(self, request: Request, upload_type: str | None) -> str:
        """The key that the request names. Refuses the request if its link is invalid or has expired."""
        key, query = request.params["key"], dict(request.query)
        signature = query.pop("X-Amz-Signature", None)
        if signature is None:
            raise Refusal(_error(403, "AccessDenied", "Access Denied"))
        if "authorization" in request.headers:
            raise Refusal(_error(400, "InvalidArgument", "Only one auth mechanism allowed"))
        if any(name.startswith("x-amz-") for name in request.headers):
            text = "There were headers present in the request which were not signed"
            raise Refusal(_error(403, "AccessDenied", text))
        if signature != self._signature(key, query, upload_type):
            text = "The request signature we calculated does not match the signature you provided."
            raise Refusal(_error(403, "SignatureDoesNotMatch", text))
        signed_at = datetime.strptime(query["X-Amz-Date"], _DATE_FORMAT).replace(tzinfo=UTC)
        expires_at = signed_at + timedelta(seconds=int(query["X-Amz-Expires"]))
        if self._world.now() >= expires_at or query["X-Amz-Security-Token"] != self._security_token():
            raise Refusal(_error(403, "AccessDenied", "Request has expired"))
        return key

    def _receive(self, request: Request) -> Answer:
        self._receivers[self._verified_key(request, request.headers.get("content-type", ""))](request)
        return Answer(200, b"", "text/plain")

    def _get(self, request: Request) -> Answer:
        read = self._readers.get(key := self._verified_key(request, None))
        content = read() if read else None
        if content is None:
            raise Refusal(_error(404, "NoSuchKey", "The specified key does not exist."))
        return Answer(200, content, headers={"content-type": self._content_types[key]})


def _error(status: int, code: str, message: str) -> Answer:
    body = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    return Answer(status, f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'.encode(), "application/xml")


def _injected_error(status: int, text: str) -> Answer:
    codes = {403: "AccessDenied", 404: "NoSuchKey", 429: "SlowDown", 503: "SlowDown"}
    return _error(status, codes.get(status, "InternalError"), text)
