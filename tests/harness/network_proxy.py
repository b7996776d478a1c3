"""An HTTP proxy in the tests' internet."""

import select
import socket

from .network import Handler, Internet


class Proxy:
    """`targets` lists what each CONNECT named."""

    def __init__(self, internet: Internet, name: str, port: int) -> None:
        targets: list[str] = []
        self.targets = targets

        class Tunnel(Handler):
            def do_CONNECT(self):
                targets.append(self.path)
                host, _, number = self.path.rpartition(":")
                with internet.outside.entered():
                    upstream = socket.create_connection(
                        (internet.records.get(host, [host])[0], int(number))
                    )
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                self.close_connection = True
                with upstream:
                    _splice(self.connection, upstream)

        internet.serve(name, port, Tunnel)


def _splice(first: socket.socket, second: socket.socket) -> None:
    other = {first: second, second: first}
    while other:
        for source in select.select(list(other), [], [])[0]:
            if data := source.recv(65536):
                other[source].sendall(data)
            else:
                other.pop(source).shutdown(socket.SHUT_WR)
