"""Ports for servers that take a while to start, or that are stopped and started again."""

import socket

# Below the range from which Linux and macOS serve outgoing connections and binds to port 0. A port from that
# range can be given to another socket between our choosing it and the server binding it.
PORTS = range(20000, 32768)

_reservations = []


def free_port():
    """A TCP port that is free, and that no other call gives out while this process lives, in any process."""
    for port in PORTS:
        reservation = socket.socket(type=socket.SOCK_DGRAM)  # The UDP port of that number marks it as taken.
        try:
            reservation.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return port
    raise OSError(f"Every port from {PORTS.start} to {PORTS.stop - 1} is taken.")
