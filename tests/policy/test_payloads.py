"""A response filter sees the complete payload, however the backend frames it."""

import gzip
import json

import pytest

from harness import Backend, Client, Gateway, Reply, build_policy_config, wire
from harness.client import Sender
from harness.rules import (
    build_filter_entry,
    build_row_condition,
    get_rows,
)

SECRET = "s3cret"
ALLOWED_ROW = {"id": 1, "region": "eu", "iban": SECRET}
DENIED_ROW = {"id": 2, "region": "us", "note": SECRET}
VISIBLE = {"id": 1, "region": "eu"}
ROW = {"role": {"clerk": [build_row_condition("region", "=", "eu")]}}
COL = {"role": {"clerk": "!iban"}}
CONFIG = build_policy_config({"both": build_filter_entry(row=ROW, col=COL)})


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(Reply.json([ALLOWED_ROW, DENIED_ROW]), id="array"),
        pytest.param(
            Reply.json(
                gzip.compress(json.dumps([ALLOWED_ROW, DENIED_ROW]).encode()), headers={"content-encoding": "gzip"}
            ),
            id="gzip",
        ),
        pytest.param(
            Reply(chunks=[b"[", json.dumps(ALLOWED_ROW).encode(), b"]"], chunk_delay=0.005, trailers={"x-a": SECRET}),
            id="chunks",
        ),
        pytest.param(Reply.json([ALLOWED_ROW], headers={"x-total": SECRET, "etag": SECRET}), id="headers"),
    ],
)
def test_text_and_structure_are_rebuilt_from_the_filtered_payload(
    gateway: Gateway, backend: Backend, protocol_version: str, reply: Reply
) -> None:
    backend.set_default_reply(reply)
    response = gateway.create_caller(protocol_version, role="clerk").call("both")
    assert response.structured_content == {"items": [VISIBLE]}
    assert SECRET not in response.raw_text


def test_an_error_body_is_withheld(clerk: Client, backend: Backend) -> None:
    backend.set_default_reply(Reply.json(DENIED_ROW, 404))
    response = clerk.call("both")
    assert "404" in response.error_text
    assert SECRET not in response.raw_text


def test_a_truncated_reply_leaks_nothing(clerk: Client, backend: Backend) -> None:
    backend.set_default_reply(Reply(chunks=[json.dumps([DENIED_ROW]).encode(), b" "], reset_after=1))
    response = clerk.call("both")
    assert not response.succeeded and SECRET not in response.raw_text


def test_100000_levels_of_nesting_in_a_row_leak_nothing(gateway: Gateway, clerk: Client, backend: Backend) -> None:
    backend.set_default_reply(
        Reply.json(b'{"region":"eu","a":' + b'{"a":' * 100_000 + b'{"iban":"s3cret"}' + b"}" * 100_001)
    )
    response = gateway.send(clerk.build_call_request("both"))
    assert response.status == 200 and SECRET.encode() not in response.body


@pytest.mark.parametrize("sender", [wire.send_http1, wire.send_http2])
def test_a_result_of_several_megabytes_is_filtered_completely(clerk: Client, backend: Backend, sender: Sender) -> None:
    clerk.sender = sender
    backend.set_default_reply(Reply.json([ALLOWED_ROW, DENIED_ROW] * 40_000))
    is_expected_result = get_rows(clerk, "both") == [VISIBLE] * 40_000
    assert is_expected_result
