"""A port that the tests choose for a server must still be free when that server binds it."""

import socket
import subprocess
import sys
from contextlib import ExitStack

from tests.support.paths import ROOT
from tests.support.servers.ports import _reservations, free_port


def test_the_system_gives_other_sockets_only_higher_ports():
    chosen = [free_port() for _ in range(20)]
    with ExitStack() as stack:
        others = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(100)]
        assert max(chosen) < min(other.getsockname()[1] for other in others)


def test_no_port_is_chosen_twice_even_by_another_process():
    ours = [free_port(), free_port()]
    program = "from tests.support.servers.ports import free_port; print(free_port())"
    theirs = int(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT))
    assert len({*ours, theirs}) == 3


def test_a_port_that_a_server_holds_is_passed_over():
    with socket.create_server(("127.0.0.1", taken := free_port())):
        _reservations.pop().close()  # As with a server that is not the tests' own.
        assert free_port() != taken
