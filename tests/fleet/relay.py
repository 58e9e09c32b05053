"""A proxy in front of a real node, through which a test watches and disturbs what offrampctl does."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from client import BEST, CHEAP
from fleet.ctl import ctl

# The node estimates 5 W a core, so these are 2 and 10 ms. Its other two paths are under the default floor.
JOULES = {CHEAP: 0.01, BEST: 0.05}
HANG_UP = "hang up"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def relay(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = relay.before(self.command, self.path, body)
        if answer == HANG_UP:
            return
        status, headers, reply = answer or relay.forward(self.command, self.path, body, self.headers)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_PATCH = do_POST = do_DELETE = relay


class Relay(ThreadingHTTPServer):
    """`before` may give an answer in the node's place. Z's costs are made steady, so shares are known."""

    # One write at a time reaches any node, so `after_write` sees every state that the fleet passes through.
    writing = threading.Lock()

    def __init__(self, name, node):
        super().__init__(("127.0.0.1", 0), Handler)
        self.name, self.node = name, node
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.before = lambda _method, _path, _body: None
        self.after_write = lambda: None
        self.z = {}
        self.joules = dict(JOULES)
        self.writes = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass

    def call(self, method, path, body, headers):
        connection = http.client.HTTPConnection(*self.node.address, timeout=60)
        connection.request(method, path, body, dict(headers))
        with connection.getresponse() as response:
            etag = response.getheader("ETag")
            answer = response.status, {"ETag": etag} if etag else {}, response.read()
        connection.close()
        return answer

    def forward(self, method, path, body, headers):
        if method != "GET":
            with self.writing:
                answer = self.call(method, path, body, headers)
                self.writes.append((method, path))
                self.after_write()
            return answer
        status, headers, reply = self.call(method, path, body, headers)
        if path == "/v1/tradeoffs" and status == 200:
            z = json.loads(reply) | self.z
            for row in z["paths"]:
                row["joules"] = self.joules.get(row["id"], 0.001)
            reply = json.dumps(z).encode()
        return status, headers, reply

    def go_away(self):
        self.before = lambda *_: HANG_UP

    def come_back(self):
        self.before = lambda *_: None

    def entry(self, **more):
        return {"name": self.name, "url": self.url} | more

    def budget(self):
        return self.node.call("GET", "/v1/budget")

    def watts(self):
        return self.budget().get("max_watts")

    def streams(self):
        return sorted(stream["name"] for stream in self.node.call("GET", "/v1/streams")["streams"])


def apply(path, *options, expect=0, **more):
    """Gives the changes as (node, setting, outcome), and what was said of failures."""
    done = ctl("apply", "--fleet", path, "--json", "--timeout", 60, *options, **more)
    assert done.returncode == expect, done.stderr
    nodes = json.loads(done.stdout)["nodes"]
    changes = [(node["name"], one["setting"], one["outcome"]) for node in nodes for one in node["changes"]]
    return changes, done.stderr
