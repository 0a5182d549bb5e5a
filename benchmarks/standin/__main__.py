"""The stand-in's server. It prints its port, and serves until its stdin closes."""

import gc
import socketserver
import sys
import threading
import time
import zlib
from email.utils import formatdate
from functools import lru_cache

from benchmarks.standin.engine import Engine


@lru_cache(maxsize=1)
def _date(second):
    return formatdate(second, usegmt=True)


class Connection(socketserver.StreamRequestHandler):
    """Just enough HTTP/1.1: http.server would spend more on the headers than the engine does in all."""

    disable_nagle_algorithm = True

    def handle(self):
        while self.rfile.readline():
            arrived = time.monotonic()
            headers = {}
            while line := self.rfile.readline().strip():
                name, _, value = line.decode().partition(": ")
                headers[name.lower()] = value
            body = self.rfile.read(int(headers["content-length"]))
            operation = headers["x-amz-target"].split(".")[-1]
            status, text, due = self.server.engine.answer(operation, body, arrived)
            head = (
                f"HTTP/1.1 {status} -\r\nDate: {_date(int(time.time()))}\r\n"
                f"Content-Length: {len(text)}\r\nx-amz-crc32: {zlib.crc32(text)}\r\n\r\n"
            )
            time.sleep(max(due - time.monotonic(), 0))
            self.wfile.write(head.encode() + text)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256
    engine = Engine()


gc.disable()  # A pause here would be charged to a contender.
server = Server(("127.0.0.1", 0), Connection)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], flush=True)
sys.stdin.read()
