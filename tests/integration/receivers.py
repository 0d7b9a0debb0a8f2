"""A webhook's receiver, on loopback."""

import base64
import hmac
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PRIVATE = "a-private-reply"


@dataclass(frozen=True)
class Received:
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def is_signed_with(self, secret):
        key, headers = base64.b64decode(secret.removeprefix("whsec_")), self.headers
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + self.body
        expected = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        return headers["webhook-signature"] == f"v1,{expected}"


class Receiver(ThreadingHTTPServer):
    """Answers with `status` and `retry_after`. /slow, /drip, /endless and /garbage misbehave."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.got, self.released = 200, [], threading.Event()
        self.retry_after = None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.got.append(Received(self.path, self.headers, body))
        with suppress(OSError):
            self._answer(self.server.released)

    def _answer(self, released):
        if self.path == "/slow":
            released.wait()
        if self.path == "/garbage":
            self.wfile.write(f"{PRIVATE}\r\n\r\n".encode())
            return
        head = f"HTTP/1.1 {self.server.status} {PRIVATE}\r\nLocation: /moved\r\n"
        if self.server.retry_after:
            head += f"Retry-After: {self.server.retry_after}\r\n"
        self.wfile.write(f"{head}X-Note: ".encode())
        while self.path == "/drip" and not released.wait(0.02):
            self.wfile.write(b"a")
        self.wfile.write(f"b\r\n\r\n{PRIVATE}".encode())
        while self.path == "/endless" and not released.wait(0.02):
            self.wfile.write(b"a" * 1000)

    def log_message(self, *_):
        pass
