"""The user's own database of stock, prices or costs, reached through a SQLAlchemy Connector block."""

import re
from collections.abc import Iterator, Mapping

from prefect_sqlalchemy import SqlAlchemyConnector  # type: ignore[import-untyped]
from sqlalchemy import NullPool, event
from sqlalchemy.exc import DBAPIError

from blocks.client import prefect_client
from sellerflow.core.text import quote
from sellerflow.core.threads import run_blocking
from sellerflow.errors import Permanent
from sellerflow.settings.sources import FeedSource
from sellerflow.warehouse.server import CONNECT_TIMEOUT


class SourceFailed(Permanent):
    """A source's query could not be run."""


async def _load_connector(name: str) -> SqlAlchemyConnector:
    async with prefect_client() as client:
        return await SqlAlchemyConnector.aload(name, client=client)


def source_connector(source: FeedSource, key: str) -> SqlAlchemyConnector:
    """The source's block, or one made from its URL. `key` is its settings table, or empty for a command's flags."""
    prefix = f"{key}." if key else "--"
    try:
        if source.url:
            # Providers give postgres:// URLs, which SQLAlchemy refuses. Name psycopg, the driver that we install.
            url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", source.url.get_secret_value().strip())
            return SqlAlchemyConnector(connection_info=url)
        return run_blocking(_load_connector(str(source.block)))
    except ValueError:
        # The error's own text would show the URL, and so the password.
        if source.url:
            raise SourceFailed(
                f"{prefix}url must look like postgresql+psycopg://USER:PASSWORD@HOST/DATABASE"
            ) from None
        raise SourceFailed(
            f"{prefix}block: this Prefect server has no usable SQLAlchemy Connector block named {source.block}. "
            f"Create it in the UI and set PREFECT_API_URL, or give {prefix}url instead"
        ) from None


def _set_connect_timeout(
    _dialect: object, _record: object, _arguments: object, options: dict[str, object]
) -> None:
    """psycopg's default is over two minutes, and an account sends nothing until its sources have been read."""
    options.setdefault("connect_timeout", CONNECT_TIMEOUT.seconds)


def query_rows(source: FeedSource, key: str) -> Iterator[Mapping[str, object]]:
    """Stream a source's rows, in a transaction that is rolled back. This blocks, so iterate it in a thread."""
    connector = source_connector(source, key)
    password = None
    try:
        engine = connector.get_engine(poolclass=NullPool)
        password = engine.url.password
        if engine.dialect.driver == "psycopg":
            event.listen(engine, "do_connect", _set_connect_timeout)
        with engine.connect() as connection:
            # With no parameters, a % or a colon in the query is left as it was written.
            streaming = connection.execution_options(yield_per=5000, no_parameters=True)
            yield from streaming.exec_driver_sql(str(source.query)).mappings()
    except Exception as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        cause = quote(cause.replace(str(password), "[hidden]") if password else cause) or type(error).__name__
        raise SourceFailed(f"the query{key and f' of {key}'} failed: {cause}") from None
