"""Reads the repository's Markdown pages: their links, headings, code and SQL."""

import re
import shlex
import subprocess
import tomllib
from collections import Counter
from functools import cache

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from tests.support.paths import ROOT

# Outside a ```sql block, prose also names keywords such as `CREATE INDEX`. These are whole statements.
SQL_STATEMENT = re.compile(r"(SELECT|WITH)\s.*\sFROM\s|ALTER\s+\S+\s+\S+\s+\S|GRANT\s.*\sTO\s", re.DOTALL)


class Page:
    def __init__(self, text):
        self.html = BeautifulSoup(MarkdownIt().enable("table").render(text), "html.parser")

    def links(self):
        """The target of every link and image."""
        return [tag.get("href") or tag["src"] for tag in self.html.select("[href], [src]")]

    def anchors(self):
        """The anchors that GitHub gives the headings. It numbers a repeated heading from 1."""
        slugs = Counter(
            re.sub(r"[^\w\- ]", "", heading.text.lower()).replace(" ", "-")
            for heading in self.html.select("h1, h2, h3, h4, h5, h6")
        )
        return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}

    def words_in_code(self):
        """The words of inline code and of shell examples."""
        spans = self.html.select(":not(pre) > code, code.language-sh")
        return [word for span in spans for word in span.text.split()]

    def sql(self):
        """Every piece of SQL in the page's order: blocks, inline code, shell arguments and settings."""
        found = []
        for code in self.html.select("code"):
            if code.get("class") == ["language-sql"]:
                found.append(code.text)
            else:
                found += filter(SQL_STATEMENT.match, _strings_in(code))
        return found


def _strings_in(code):
    match code.get("class"):
        case ["language-sh"]:
            return shlex.split(code.text, comments=True)
        case ["language-toml"]:
            return _strings_in_table(tomllib.loads(code.text))
        case _:
            return [code.text]


def _strings_in_table(table):
    for value in table.values():
        if isinstance(value, dict):
            yield from _strings_in_table(value)
        elif isinstance(value, str):
            yield value.strip()


class Repository:
    """Files by their path from the root, and the Markdown pages among them."""

    def __init__(self, files):
        self.files = files
        self.pages = {path: Page(text) for path, text in files.items() if path.endswith(".md")}


@cache
def checkout():
    """The files that git tracks or would add."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return Repository(
        {path: (ROOT / path).read_text("utf-8", "replace") for path in paths if (ROOT / path).is_file()}
    )
