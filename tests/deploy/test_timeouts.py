"""The rendered listener times out a stalled client, and does not abort a call that has been sent."""

from harness import Backend, ConfigDirectory, Json, Reply, SharedEnvoy, build_open_config, build_tool, static, wire


def test_stalled_headers_time_out_and_a_slow_call_does_not(
    shared_envoy: SharedEnvoy, config_directory: ConfigDirectory, backend: Backend, layout: str
) -> None:
    def shorten_timeouts(bootstrap: Json) -> None:
        manager = static.get_connection_manager(static.get_listener(bootstrap))
        assert manager["request_headers_timeout"] == "30s" and "request_timeout" not in manager
        manager |= {"request_headers_timeout": "1s", "stream_idle_timeout": "2s"}

    with shared_envoy.deploy(
        config_directory, layout, build_open_config(build_tool("slow")), shorten_timeouts
    ) as envoy:
        with envoy.address.connect() as connection:
            connection.sendall(b"POST /mcp HTTP/1.1\r\nhost: localhost\r\n")
            assert wire.read_http1(connection).status == 408
        assert sum(envoy.get_stats("downstream_rq_header_timeout").values()) == 1
        backend.set_default_reply(Reply(body=b"done", headers={"content-type": "text/plain"}, delay=3))
        assert envoy.create_client().call("slow").text == "done"
