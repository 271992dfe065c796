import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class MockServer(ThreadingHTTPServer):
    """An OpenAI-compatible server on loopback. Each request takes the next of ``script``.

    An entry is a dict of changes to a good verdict, a text, a status, raw bytes for the whole body,
    a status with such bytes, or a function of the last message that returns one of those. The last
    entry is repeated. ``choice`` is added to a reply's choice, ``location`` is where a redirect
    leads, and ``keeps_alive`` sends blank lines in place of a body.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.headers = [{}], [], []
        self.choice, self.location, self.keeps_alive = {}, "", False
        self.closing = threading.Event()

    def handle_error(self, request, address):
        """A client that has timed out is gone."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["content-length"]))),
        )
        server.requests.append(request)
        server.headers.append(self.headers)
        message = request["messages"][-1]["content"]
        entry = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        entry = entry(message) if callable(entry) else entry
        if isinstance(entry, dict):
            code = re.findall(r'code is "(\w+)"', message)[-1]
            good = {"code": code, "strategy": "reflection", "change": 5, "say": "Thanks."}
            entry = json.dumps(good | {"told_need": False, "dropped_belief": False} | entry)
        status = entry if isinstance(entry, int) else 200
        if isinstance(entry, tuple):
            status, entry = entry
        elif status != 200:
            entry = json.dumps({"error": f"Refused {self.headers['authorization']}"}).encode()
        elif isinstance(entry, str):
            entry = json.dumps(
                {"choices": [{"message": {"content": entry}} | server.choice]}
            ).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.send_header("location", server.location)
        self.end_headers()
        while server.keeps_alive and not server.closing.wait(0.01):
            self.wfile.write(b"\n")
        self.wfile.write(entry)

    def log_message(self, *arguments):
        pass


def serve():
    with MockServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


server = pytest.fixture(serve, name="server")
other_server = pytest.fixture(serve, name="other_server")
