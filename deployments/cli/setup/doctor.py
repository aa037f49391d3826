"""`sellerflow doctor`: run every check at once, those that need Prefect included, and show the findings.

Prefect and the blocks are imported inside functions, because Prefect reads its environment when it is imported.
"""

import asyncio
import importlib
from collections import Counter
from contextlib import aclosing

from pydantic import SecretStr
from rich.table import Table
from rich.text import Text

from deployments.output import terminal
from deployments.server.environment import has_server, prepare_prefect
from deployments.server.errors import server_name, unavailable_error
from sellerflow.core.clock import Clock
from sellerflow.core.text import counted
from sellerflow.doctor import amazon, local
from sellerflow.doctor.bug_report import CallLog, bug_report, without_secrets
from sellerflow.doctor.settings_file import check_file
from sellerflow.errors import SettingsError
from sellerflow.feeds.record.sources import Rows
from sellerflow.ingest.probes import Finding, Findings, Probe, Result, gather_findings, ok, run_check, skipped
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings, load_before_consent, settings_path
from sellerflow.settings.sources import FeedSource
from sellerflow.warehouse.connection import Warehouse

_STYLES = {Result.OK: "green", Result.SKIPPED: "dim", Result.WARNING: "yellow", Result.FAILED: "bold red"}


def run_doctor(*, as_json: bool, seconds: float) -> int:
    """Return the command's exit status."""
    settings, calls = None, CallLog()
    try:
        settings, awaiting_token = load_before_consent()
    except SettingsError as error:
        fix = "The other checks need usable settings. docs/reference/settings.md lists every key."
        findings = {"settings": Finding(Result.FAILED, str(error), fix, type(error).__name__)}
    else:
        with terminal.spinner("Checking"):
            _import_prefect(settings)
            findings = without_secrets(
                asyncio.run(_run_checks(settings, awaiting_token, seconds, calls)), settings
            )
    if as_json:
        terminal.show_json(bug_report(settings, findings, calls))
    else:
        _show(findings)
    return 2 if settings is None else int(any(each.result is Result.FAILED for each in findings.values()))


def _import_prefect(settings: Settings) -> None:
    """Import it before any check begins, or its seconds would count against the checks' time limit."""
    prepare_prefect(settings)
    queries = any(
        source and source.query for account in settings.accounts.values() for _, source in account.sources
    )
    if has_server() or settings.alerts.urls or queries:
        for module in ("blocks.channels", "blocks.source_database"):
            importlib.import_module(module)


async def _run_checks(
    settings: Settings, awaiting_token: set[str], seconds: float, calls: CallLog
) -> Findings:
    # Amazon and the sources are checked without the database or Redis, either of which may be what is broken.
    runtime = Runtime(settings.model_copy(update={"redis_url": None}), Clock(), Warehouse(""), _query_rows)
    runtime.http.event_hooks["response"].append(calls.record)
    groups = [
        local.check_database_and_alerts(settings, seconds, _check_url),
        local.check_redis(settings, seconds),
        _check_prefect(settings, seconds),
        amazon.check_shared_sources(runtime, seconds),
    ]
    for name in settings.accounts:
        groups += [
            amazon.check_account(Probe(runtime, name, seconds, has_token=name not in awaiting_token)),
            local.check_sources(runtime, name, seconds, _query_rows),
        ]
    async with aclosing(runtime.http):
        findings = await gather_findings(*groups, local.check_expiry(runtime))
    return {"settings": check_file(settings_path())} | findings


def _check_url(url: SecretStr) -> None:
    from blocks.channels import channel_block

    channel_block(url)


def _query_rows(source: FeedSource, key: str) -> Rows:
    from blocks.source_database import query_rows

    if source.block and not has_server():
        raise SettingsError(f"{key}.block: set PREFECT_API_URL to the server that holds it")
    return query_rows(source, key)


async def _check_prefect(settings: Settings, seconds: float) -> Findings:
    if not has_server():
        return {
            "Prefect": skipped(
                "neither PREFECT_API_URL nor a profile is in use, so commands use a temporary server"
            ),
            "worker": skipped("for `sellerflow up`, set PREFECT_API_URL=http://127.0.0.1:4200/api"),
        }
    from prefect import get_client

    from deployments.provision.pool import is_served, live_workers

    pool = settings.pool

    async def server() -> Finding:
        try:
            async with get_client() as client:
                await client.hello()
                return ok(f"{server_name()}, version {await client.api_version()}")
        except Exception as error:
            raise unavailable_error(error) from None

    async def worker() -> Finding:
        if pool.free_plan:
            if await is_served():
                return ok("the deployments are being served")
            return Finding(
                Result.FAILED, "nothing starts the runs", "Keep `sellerflow deploy --serve` running."
            )
        if (workers := await live_workers(pool.name)) is None:
            return Finding(Result.FAILED, f"the server has no pool {pool.name}", "Run `sellerflow deploy`.")
        if workers:
            return ok(f"{counted(len(workers), 'live worker')} in the pool {pool.name}")
        if not pool.needs_worker:
            return skipped(f"a pool of type {pool.type} needs none")
        fix = f"Run `prefect worker start --pool {pool.name}`, or `sellerflow up`."
        return Finding(Result.FAILED, f"the pool {pool.name} has no live worker, so nothing runs", fix)

    fix = f"Check {server_name()}. docs/reference/prefect-server.md says how commands choose their server."
    server_finding = await run_check(server(), seconds, fix)
    if server_finding.result is not Result.OK:
        return {"Prefect": server_finding, "worker": skipped("not checked until the server answers")}
    return {"Prefect": server_finding, "worker": await run_check(worker(), seconds, fix)}


def _show(findings: Findings) -> None:
    table = Table.grid(padding=(0, 2))
    for no_wrap in (True, True, False):
        table.add_column(no_wrap=no_wrap, overflow="fold")
    for name, finding in findings.items():
        # Problems are printed after the table, without line breaks, so that their commands can be copied.
        detail = "see below" if finding.fix else finding.detail
        table.add_row(
            Text(finding.result, _STYLES[finding.result]),
            terminal.printable(name),
            terminal.printable(detail),
        )
    terminal.show(table)
    problems: dict[Finding, list[str]] = {}
    for name, finding in findings.items():
        if finding.fix:
            problems.setdefault(finding, []).append(name)
    for finding, names in sorted(problems.items(), key=lambda problem: problem[0].result is Result.FAILED):
        terminal.show()
        terminal.show(f"{finding.result.upper()}  {', '.join(names)}", _STYLES[finding.result])
        terminal.show(f"  {finding.detail}\n  Fix: {finding.fix}")
    counts = Counter(finding.result for finding in findings.values())
    terminal.show()
    terminal.show(
        f"{counts[Result.OK]} ok, {counts[Result.FAILED]} failed, "
        f"{counted(counts[Result.WARNING], 'warning')}, {counts[Result.SKIPPED]} skipped."
    )
