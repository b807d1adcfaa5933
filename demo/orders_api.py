"""The demo's backend: a REST API with no access control, which returns every row and column."""

import json
import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

Order = dict[str, Any]

COLUMNS = ("id", "customer", "region", "status", "total", "iban")
ROWS = (
    (1, "Fjord Bakery", "north", "open", 120.5, "XX01 0000 1111"),
    (2, "Olive & Vine", "south", "shipped", 980, "XX02 0000 2222"),
    (3, "Aurora Books", "north", "shipped", 64.9, "XX03 0000 3333"),
    (4, "Café Marés", "south", "open", 310, "XX04 0000 4444"),
)


class OrdersApi(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.orders: list[Order] = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: OrdersApi

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/orders":
            requested_statuses = parse_qs(url.query).get("status")
            self.send_json(
                HTTPStatus.OK,
                [
                    order
                    for order in self.server.orders
                    if not requested_statuses or order["status"] in requested_statuses
                ],
            )
        elif order := self.find_order(r"/orders/(\d+)"):
            self.send_json(HTTPStatus.OK, order)
        else:
            self.send_json(HTTPStatus.NOT_FOUND, {"error": "no such order"})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/orders":
            created = {"id": len(self.server.orders) + 1, **json.loads(body), "status": "open"}
            self.server.orders.append(created)
            self.send_json(HTTPStatus.CREATED, created)
        elif order := self.find_order(r"/orders/(\d+)/refund"):
            order["status"] = "refunded"
            self.send_json(HTTPStatus.OK, order)
        else:
            self.send_json(HTTPStatus.NOT_FOUND, {"error": "no such order"})

    def find_order(self, pattern: str) -> Order | None:
        match = re.fullmatch(pattern, self.path)
        return next((order for order in self.server.orders if match and order["id"] == int(match[1])), None)

    def send_json(self, status: HTTPStatus, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The gateway already logs each call."""
