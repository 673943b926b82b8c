"""Left to themselves, the clouds' libraries call metadata services and public hosts. No test may."""

import socket


def confine(patch=setattr):
    """From now on, this process reaches only loopback."""
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def checked_resolve(host, *arguments, **options):
        # waitress parses its default address, though it is given another.
        assert host in ("127.0.0.1", "localhost", "0.0.0.0"), f"a test may not look up {host}"
        return resolve(host, *arguments, **options)

    def checked_connect(self, address):
        assert address[0] == "127.0.0.1", f"a test may not reach {address}"
        return connect(self, address)

    patch(socket, "getaddrinfo", checked_resolve)
    patch(socket.socket, "connect", checked_connect)
