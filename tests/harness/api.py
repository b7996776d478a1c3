"""A client for the /v1 API."""

import json
import re
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode

Json = Any
Body = dict[str, Json] | bytes | IO[bytes] | Iterable[bytes] | None

TIMEOUT = 240


class ApiError(Exception):
    """An answer with a status of 400 or more."""

    def __init__(self, response: HTTPResponse) -> None:
        error = json.load(response)
        self.status = response.status
        self.headers = response.headers
        self.code: str = error["code"]
        self.message: str = error["message"]
        super().__init__(f"{self.status} {self.code}: {self.message}")


@contextmanager
def refused(status: int, code: str, naming: str = "") -> Iterator[None]:
    """Asserts that the block raises this error, with a message that matches `naming`."""
    try:
        yield
    except ApiError as error:
        if (error.status, error.code) != (status, code) or not re.search(naming, error.message):
            raise AssertionError(f"expected {status} {code} /{naming}/, got {error}") from None
    else:
        raise AssertionError(f"expected {status} {code}, but the request succeeded")


class Api:
    """Every request has its own connection, so any thread may call. Routes leave out /v1."""

    def __init__(self, socket_path: Path) -> None:
        self.socket_path = socket_path
        self.headers: dict[str, str] = {}

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(TIMEOUT)
        try:
            connection.connect(str(self.socket_path))
        except OSError:
            connection.close()
            raise
        return connection

    def open(
        self,
        method: str,
        route: str,
        body: Body = None,
        headers: Mapping[str, str] | None = None,
        /,
        **query: Json,
    ) -> HTTPResponse:
        """Returns the unread response. Closing it closes the connection."""
        payload = json.dumps(body).encode() if isinstance(body, dict) else body
        connection = HTTPConnection("hutch")
        connection.sock = self.connect()
        with connection.sock:
            # A refusal may come before the whole body is sent.
            with suppress(BrokenPipeError):
                connection.request(
                    method, _target(route, query), payload, {**self.headers, **(headers or {})}
                )
            response = connection.getresponse()
        if response.status >= 400:
            with response:
                raise ApiError(response)
        return response

    def call(self, method: str, route: str, body: Body = None, /, **query: Json) -> Json:
        with self.open(method, route, body, **query) as response:
            return None if response.status == 204 else json.load(response)

    def get(self, route: str, /, **query: Json) -> Json:
        return self.call("GET", route, **query)

    def post(self, route: str, body: Body = None, /, **query: Json) -> Json:
        return self.call("POST", route, body, **query)

    def put(self, route: str, body: Body, /, **query: Json) -> Json:
        return self.call("PUT", route, body, **query)

    def delete(self, route: str, /, **query: Json) -> Json:
        return self.call("DELETE", route, **query)

    def download(self, route: str, /, **query: Json) -> bytes:
        with self.open("GET", route, **query) as response:
            return response.read()


class RemoteApi(Api):
    """The same at the network listener, with a tenant's key or none."""

    def __init__(self, address: str, key: str | None) -> None:
        self.address = address
        self.key = key
        self.headers = {"X-API-Key": key} if key else {}

    def connect(self) -> socket.socket:
        host, port = self.address.rsplit(":", 1)
        return socket.create_connection((host, int(port)), TIMEOUT)


def _target(route: str, query: Mapping[str, Json]) -> str:
    texts = {key: json.dumps(v) if isinstance(v, bool) else v for key, v in query.items()}
    return f"/v1{route}?{urlencode(texts)}" if texts else f"/v1{route}"
