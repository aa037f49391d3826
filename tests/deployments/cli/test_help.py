"""What holds for every command."""

import re
import shlex
from functools import reduce

import pytest
import typer
from typer.testing import CliRunner

from deployments.cli import app
from tests.support.paths import ROOT


def paths(command, path=()):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from paths(child, (*path, name))


@pytest.mark.parametrize("path", list(paths(typer.main.get_command(app))), ids=" ".join)
def test_every_command_has_help_with_an_example_that_uses_its_own_options(path):
    text = CliRunner().invoke(app, [*path, "--help"]).output
    usage, _, example = text.partition("Example: ")
    example = " ".join(example.partition("\n\n")[0].split())

    assert " ".join(("sellerflow", *path)) in example
    if "Commands:" not in usage:
        assert [word for word in shlex.split(example) if word.startswith("--") and word not in usage] == []


def test_the_public_surface_lists_every_command_with_its_flags_and_no_other():
    page = (ROOT / "docs/public-api.md").read_text()
    rows = page.partition("## Commands")[2].partition("\n## ")[0].splitlines()
    listed = {
        name: set(re.findall(r"--[a-z-]+", row))
        for row in rows
        if row.startswith("| `")
        for name in re.findall(r"`([a-z]+(?: [a-z]+)?)", row.split(" | ")[0])
    }
    root, actual = typer.main.get_command(app), {}
    for path in paths(root):
        command = reduce(lambda group, name: group.commands[name], path, root)
        if not hasattr(command, "commands"):
            actual[" ".join(path)] = {flag for each in command.params for flag in each.opts if flag[0] == "-"}

    assert listed == actual


@pytest.mark.parametrize("arguments", [["status"], ["status", "--json"], ["doctor", "--json"]], ids=" ".join)
def test_a_closed_pipe_ends_a_command_in_silence(sellerflow, shop, arguments):
    sellerflow.write_settings(shop.values)

    with sellerflow.cold.start(*arguments) as process:
        process.stdout.close()

        assert process.stderr.read() == ""
