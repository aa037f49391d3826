"""Whatever the manual points to exists, and so does every page that the code points to."""

import posixpath
import re
from fnmatch import filter as matching
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import Repository, checkout

# Files that a page tells its reader to create.
EXAMPLE_FILES = {"0042_returns.sql"}


def files_and_folders(repository):
    return {*repository.files, *(str(up) for path in repository.files for up in PurePosixPath(path).parents)}


def local_links(repository, path):
    """Each of a page's links that stays in the repository, with the path and the anchor that it leads to."""
    for link in repository.pages[path].links():
        url = urlsplit(link)
        if not (url.scheme or url.netloc):
            target = posixpath.join(posixpath.dirname(path), unquote(url.path)) if url.path else path
            yield link, posixpath.normpath(target), unquote(url.fragment)


def has_anchor(repository, path, anchor):
    return not anchor or (path in repository.pages and anchor in repository.pages[path].anchors())


def broken_links(repository):
    existing = files_and_folders(repository)
    return [
        (path, link)
        for path in repository.pages
        for link, target, anchor in local_links(repository, path)
        if target not in existing or not has_anchor(repository, target, anchor)
    ]


def unreachable_pages(repository):
    unvisited, queue = set(repository.pages), ["README.md"]
    for path in queue:
        if path in unvisited:
            unvisited.remove(path)
            queue += [target for _, target, _ in local_links(repository, path)]
    return sorted(unvisited)


def missing_pages_named_in_code(repository):
    return [
        (path, named[0])
        for path, text in repository.files.items()
        if path not in repository.pages
        for named in re.finditer(r"(docs/[\w/-]+\.md)(?:#([\w-]+))?", text)
        if named[1] not in repository.pages or not has_anchor(repository, named[1], named[2])
    ]


def missing_paths_named_in_pages(repository):
    """A word is a path if it starts in a top-level folder or names a source file. `NAME` stands for any name."""
    existing = files_and_folders(repository)
    top_folders = tuple({path.split("/")[0] + "/" for path in repository.files if "/" in path})

    def is_missing(word):
        pattern = word.split("::")[0].rstrip("/").replace("NAME", "*")
        if word.startswith(top_folders) or word.endswith((".py", ".sql")):
            # A page about one package may give a path from inside that package.
            return not (matching(existing, pattern) or matching(existing, f"*/{pattern}"))
        return False

    return [
        (path, word)
        for path, page in repository.pages.items()
        for word in page.words_in_code()
        if word not in EXAMPLE_FILES and is_missing(word)
    ]


CHECKS = [broken_links, unreachable_pages, missing_pages_named_in_code, missing_paths_named_in_pages]


@pytest.mark.parametrize("check", CHECKS)
def test_the_repository_has_no(check):
    assert len(checkout().pages) > 20
    assert check(checkout()) == []


# The folder's name is a variable, or the check of this repository would look for these pages too.
DOCS = "docs"
SOUND = {
    "README.md": f"[Guide]({DOCS}/guide.md#the-rawtable-view-1) [Out](https://example.com/x.md) [Code](src)",
    f"{DOCS}/guide.md": "# The `raw.table` view\n# The raw.table view\n[Up](../README.md) `src/NAME.py` `app.py`",
    "src/app.py": f"# See {DOCS}/guide.md#the-rawtable-view.",
}


@pytest.mark.parametrize(
    ("path", "mistake", "check"),
    [
        ("README.md", "[Gone](gone.md)", broken_links),
        ("README.md", "![Gone](gone.png)", broken_links),
        ("README.md", '<img src="gone.png">', broken_links),
        ("README.md", "| A |\n|---|\n| [Gone][ref] |\n\n[ref]: gone.md", broken_links),
        ("README.md", f"[Gone]({DOCS}/guide.md#gone)", broken_links),
        ("README.md", "[Gone](#comment)\n```sh\n# comment\n```", broken_links),
        (f"{DOCS}/guide.md", "[From the wrong folder](README.md)", broken_links),
        (f"{DOCS}/alone.md", "[Itself](alone.md)", unreachable_pages),
        ("src/app.py", f"# {DOCS}/gone.md", missing_pages_named_in_code),
        ("src/app.py", f"# {DOCS}/guide.md#gone", missing_pages_named_in_code),
        ("README.md", "`src/gone`", missing_paths_named_in_pages),
        ("README.md", "`gone.py`", missing_paths_named_in_pages),
        ("README.md", "```sh\nsrc/app.py src/gone/\n```", missing_paths_named_in_pages),
    ],
)
def test_each_mistake_fails_its_own_check_and_no_other(path, mistake, check):
    repository = Repository(SOUND | {path: f"{SOUND.get(path, '')}\n\n{mistake}\n"})
    assert [each for each in CHECKS if each(repository)] == [check]
