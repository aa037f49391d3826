"""Input over a size limit is refused with its cause, in a process that has too little memory to hold it."""

import gzip
import io
import json
import os
import random
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest

from sellerflow.core.clock import Clock
from sellerflow.feeds import enqueue

pytestmark = pytest.mark.slow

MIB = 1 << 20


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def shop(open_shop, sellerflow):
    feeds = {"patch_below": 0, "poll_interval": 0.05, "max_attempts": 1, "read_first": False}
    shop = open_shop({"eu": ["DE", "FR"]}, apis=("ads", "sp_api"), ads={"poll_interval": 0.05}, feeds=feeds)
    shop.configure(accounts={"eu": {"settlements": False}})
    shop.amazon.ads.queue_time = shop.amazon.sp_api.feeds.processing_time = timedelta()
    sellerflow.write_settings(shop.values)
    return shop


@pytest.fixture
def run_limited(tmp_path):
    def run(*arguments):
        result = subprocess.run(
            [sys.executable, Path(__file__).with_name("limited_process.py"), *arguments],
            cwd=tmp_path,
            # Otherwise each thread reserves 64 MiB that it never uses, which counts against the memory limit.
            env=os.environ | {"MALLOC_ARENA_MAX": "1"},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


def gzip_bomb(opening, filler):
    """A small gzip file that unpacks to 4 GiB."""
    return gzip.compress(opening) + gzip.compress(filler * (MIB // len(filler))) * 4096


def test_oversized_ad_reports_are_refused_and_nothing_is_stored(shop, run_limited):
    day = f"{shop.clock.now() - timedelta(days=3):%F}".encode()
    row = b'{"date": "%b", "campaignId": 1, "cost": 1, "campaignName": "%b"},' % (day, b"x" * 2000)
    cases = {
        "DE SP": (gzip_bomb(b"[", row), "200 times its size"),
        "DE SB": (gzip_bomb(b"[", b" "), "limit of 1 MiB"),
        "DE SD": (gzip_bomb(b'[{"campaignName": "', b"x"), "limit of 1 MiB"),
        "FR SP": (gzip.compress(b'[{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}]"), "nested too deeply"),
        "FR SB": (gzip_bomb(b"", b"["), "limit of 1 MiB"),
        "FR SD": (gzip_bomb(b"[", b'{"a":'), "limit of 1 MiB"),
    }
    shop.amazon.ads.edit_file = lambda report, _: cases[f"{report.marketplace} {report.product}"][0]
    messages = {name[3:8]: message for name, message in run_limited("ad_reports").items()}
    for name, (_, cause) in cases.items():
        assert cause in messages[name], name
    assert not shop.stored() and not shop.query("SELECT FROM sellerflow.coverage")


def test_oversized_processing_reports_are_refused(shop, run_limited):
    cases = {
        "DE": (gzip_bomb(b'{"issues": [', b" "), "limit of 128 MiB"),
        "FR": (gzip.compress(b'{"header":' + b"[" * 100_000), "nested too deeply"),
    }
    shop.amazon.sp_api.feeds.edit_file = lambda feed, _: cases[feed.marketplace][0]
    rows = [{"sku": "MAT", "marketplace": code, "price": 20} for code in cases]
    enqueue("price", rows, account="eu", settings=shop.settings)
    messages = {warning[:2]: warning for warning in run_limited("feed_reports")}
    for code, (_, cause) in cases.items():
        assert cause in messages[code]


class EndlessHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        if self.path == "/announced":
            self.send_header("Content-Length", str(1 << 40))
        self.end_headers()
        with suppress(OSError):
            while True:
                self.wfile.write(bytes(MIB))


def test_a_download_past_the_limit_is_not_begun_and_an_endless_one_is_cut_off(run_limited):
    with ThreadingHTTPServer(("127.0.0.1", 0), EndlessHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            announced, written, endless = run_limited("downloads", f"{url}/announced", f"{url}/endless")
        finally:
            server.shutdown()
    assert "limit of 1,024 MiB" in announced and written == 0
    assert "limit of 8 MiB" in endless


def write_workbook(path, opening, filler, mebibytes, padding=0):
    """Write a workbook with a huge second row. Random `padding` keeps its compression ratio unsuspicious."""
    book, plain = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["sku", "quantity"])
    book.save(plain)
    with ZipFile(plain) as source, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            head, end, tail = source.read(name).partition(b"</sheetData>")
            with target.open(name, "w") as part:
                part.write(head + (opening if end else b""))
                for _ in range(mebibytes if end else 0):
                    part.write(filler * (MIB // len(filler)))
                part.write(end + tail)
        target.writestr("xl/media/picture.png", random.Random(1).randbytes(padding))


def test_oversized_feed_files_are_refused_and_nothing_is_recorded(shop, run_limited, tmp_path):
    listing = (
        b'{"sku": "A", "marketplace": "DE", "operation": "UPDATE", "product_type": "RUG", "attributes": '
    )
    texts = {
        "inventory-rows.csv": (b"sku,quantity\n" + b"A,1\n" * 3_000_000, "more than 2,000,000 rows"),
        "inventory-row.csv": (b"sku,quantity\nA" + b"," * (30 * MIB), "longer than 1,000,000 characters"),
        "inventory-bomb.csv": (gzip_bomb(b"sku,quantity\n", b"A,1\n"), "not a text file"),
        "listing-row.json": (listing + b'{"a": [' + b"{}," * (10 * MIB), "longer than 1,000,000 characters"),
        "listing-deep.json": (listing + b'{"a":' + b"[" * 100_000, "nested more than 20 levels"),
    }
    for name, (content, _) in texts.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "inventory-large.csv").open("wb") as sparse:
        sparse.truncate(4 << 30)
    write_workbook(tmp_path / "inventory-bomb.xlsx", b"<row>", b"<c/>", 120)
    write_workbook(tmp_path / "inventory-row.xlsx", b"<row>", b"<c/>", 60, padding=MIB)
    causes = {name: cause for name, (_, cause) in texts.items()} | {
        "inventory-large.csv": "larger than 200 MB",
        "inventory-bomb.xlsx": "unpacks to 125 MB",
        "inventory-row.xlsx": "a row is larger than 2 MB",
    }
    messages = run_limited("feed_files", *causes)
    for name, cause in causes.items():
        assert cause in messages[name], name
    assert not shop.query("SELECT FROM sellerflow.feed_items")
