"""Runs in a guest: one web server on three ports, each bound in another way."""

import base64
import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = b"""<!DOCTYPE html><body><script>
const socket = new WebSocket(`ws://${location.host}/websocket`);
socket.onopen = () => socket.send("hello");
socket.onmessage = (event) => document.body.append(event.data);
</script>"""

released = threading.Semaphore(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def pieces(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while piece := self.rfile.read(min(left, 1 << 20)):
            left -= len(piece)
            yield piece

    def head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, body, kind="text/plain", status=200):
        self.head(status, {"Content-Type": kind, "Content-Length": len(body)})
        self.wfile.write(body)

    def at_page(self):
        self.answer(PAGE, "text/html")

    def at_other(self):
        digest = hashlib.md5()
        for piece in self.pieces():
            digest.update(piece)
        seen = {"target": self.path, "headers": dict(self.headers), "md5": digest.hexdigest()}
        self.answer(json.dumps(seen).encode())

    def at_raw(self):
        """The request's body is the whole reply."""
        self.wfile.write(b"".join(self.pieces()))

    def at_refuse(self):
        self.answer(b"too much", status=413)

    def at_events(self):
        self.head(200, {"Content-Type": "text/event-stream"})
        self.wfile.write(b"first\n")
        released.acquire()
        self.wfile.write(b"second\n")

    def at_release(self):
        released.release()
        self.answer(b"")

    def at_trickle(self):
        """Lets the events go on at the body's first piece."""
        pieces = self.pieces()
        first = next(pieces)
        released.release()
        self.answer(first + b"".join(pieces))

    def at_endless(self):
        self.head(200, {})
        while True:
            self.wfile.write(bytes(1 << 16))

    def at_websocket(self):
        """Answers short frames in capitals."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
        self.head(101, {**upgrade, "Sec-WebSocket-Accept": accept})
        while start := self.rfile.read(6):
            masked = self.rfile.read(start[1] & 0x7F)
            text = bytes(byte ^ start[2 + i % 4] for i, byte in enumerate(masked))
            self.wfile.write(bytes([start[0], len(text)]) + text.upper())

    def do_GET(self):
        getattr(self, "at_" + self.path[1:], self.at_other)()

    def do_HEAD(self):
        self.head(200, {})

    def do_POST(self):
        self.do_GET()

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, address):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, Handler)

    def server_bind(self):
        """Without the look-up of its own name."""
        self.socket.bind(self.server_address)


for address in ("127.0.0.1", 8000), ("::1", 8001), ("0.0.0.0", 8002):
    threading.Thread(target=Server(address).serve_forever).start()
