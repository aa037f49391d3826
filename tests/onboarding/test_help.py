"""What holds for every command."""

import shlex

import pytest
import typer
from typer.testing import CliRunner

from deployments.cli import app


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


@pytest.mark.parametrize("arguments", [["status"], ["status", "--json"], ["doctor", "--json"]], ids=" ".join)
def test_a_closed_pipe_ends_a_command_in_silence(sellerflow, shop, arguments):
    sellerflow.write_settings(shop.values)

    with sellerflow.start(*arguments) as process:
        process.stdout.close()

        assert process.stderr.read() == ""
