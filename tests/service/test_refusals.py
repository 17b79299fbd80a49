"""What the service turns away."""

import base64
import json
import socket

from case import Case
from rig import Server, attempt, axpy, serve_words

JSON = {"Content-Type": "application/json"}
POST = "POST /v1/shapes HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"


def exchange(server: Server, request: str) -> str:
    with socket.create_connection(("127.0.0.1", server.port), timeout=8) as connection:
        connection.sendall(request.encode())
        return connection.makefile().read()


class RefusalTest(Case):
    def test_clients_send_shapes_only(self) -> None:
        server = self.serve()
        gemm = {"m": 1, "n": 8, "k": 8}
        for shape, reason in (
            ({"op": str(self.operation), "problem": {"n": 1}}, "has no operation"),
            ({**axpy(1), "source": "__global__"}, 'not \\"source'),
            ({"op": "axpy", "problem": {"n": "1 n=2"}}, "one number or word"),
            ({"op": "axpy", "problem": {"n": 1.5}}, "whole number"),
            ({"op": "axpy", "problem": {"n": -1}}, "whole number"),
            ({"op": "axpy", "problem": [1]}, "must be an object"),
            ({"op": "gemm", "problem": {"m": 1}}, "needs a size"),
            ({"op": "gemm", "problem": {**gemm, "dtype": "fp4"}}, "must be one of"),
            ({"op": "gemm", "problem": {**gemm, "n": 99_999, "k": 99_999}}, "--gpu-memory allows 4096"),
            ({"op": "gemm_reduce_scatter", "problem": gemm}, "its ranks together"),
            (axpy(1, 0), "calls"),
            (axpy(1, -1), "calls"),
            (axpy(1, 2**63), "calls"),
            (None, "a shape is an object"),
        ):
            with self.subTest(shape):
                reply = server.submit([axpy(1), shape])
                self.assertEqual((reply.status, reply.json()["refused"][0]["index"]), (422, 1))
                self.assertIn(reason, reply.body.decode())
        for body in (b"", b"{}", b"[", b"\xff", b"[" * 100_000):
            self.assertEqual(server.ask("/v1/shapes", body, JSON).status, 400, body[:9])
        self.assertEqual(server.submit([axpy(1)] * 1001).status, 413)
        self.assertEqual(sum(server.counts().values()), 0)

    def test_sizes_are_refused_before_the_body_comes(self) -> None:
        server = self.serve()
        for request, status in (
            (POST + "Content-Length: 1048577\r\n\r\n", 413),
            (POST + "Content-Length: 1048577\r\nExpect: 100-continue\r\n\r\n", 413),
            (POST + "Transfer-Encoding: chunked\r\n\r\n", 411),
            (POST + "Content-Length: 9\r\nContent-Encoding: gzip\r\n\r\n", 415),
            (POST + "A: b\r\n" * 5000, 400),
            ("DELETE /v1/jobs/1 HTTP/1.1\r\nHost: localhost\r\n\r\n", 405),
        ):
            self.assertIn(f"HTTP/1.1 {status} ", exchange(server, request), request[:200])
        self.assertEqual(server.ask("/v1/shapes", b" " * (4 << 20), JSON).status, 413)

    def test_other_origins_cannot_submit(self) -> None:
        server = self.serve()
        for headers, status in (
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
            ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
            ({"Content-Type": "text/plain"}, 415),
        ):
            reply = server.submit([axpy(1)], headers)
            self.assertEqual((reply.status, reply.headers["Access-Control-Allow-Origin"]), (status, None), headers)

        # A refused body that looks like a request stays a body.
        shapes = json.dumps([axpy(1)])
        inner = f"{POST}Content-Length: {len(shapes)}\r\n\r\n{shapes}"
        for start in ("POST /v1/shapes", "POST /" + "x" * 9000, "GET /health"):
            outer = f"{start} HTTP/1.1\r\nHost: localhost\r\nOrigin: null\r\nContent-Length: {len(inner)}\r\n\r\n"
            self.assertEqual(exchange(server, outer + inner).count("HTTP/1.1 "), 1)
        self.assertEqual(sum(server.counts().values()), 0)
        self.assertEqual(server.submit([axpy(1)], {"Origin": server.url}).status, 202)

    def test_a_token_guards_all_but_health(self) -> None:
        token, file = "0123456789:abcdefgh", self.folder / "token"
        file.write_text("short")
        self.assertIn("16 to 1024", attempt(*serve_words(self.cache, f"--token-file={file}")).stderr)
        file.write_text(token + "\n")
        server = self.serve(f"--token-file={file}")
        for path in ("/", "/metrics", "/v1/table", "/v1/tables", "/v1/jobs", "/v1/report"):
            self.assertEqual(server.ask(path).status, 401, path)
        self.assertEqual(server.ask("/health").status, 200)
        for wrong in ("", "Bearer ", f"Bearer {token}x", f"Bearer {token[:-1]}", "Basic !", token):
            self.assertEqual(server.submit([], {"Authorization": wrong}).status, 401, wrong)
        for right in (f"Bearer {token}", "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()):
            self.assertEqual(server.submit([], {"Authorization": right}).status, 202, right)
