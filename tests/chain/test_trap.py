"""A trap fails the requests in flight and grants no access. The filter recovers without a config push."""

from pathlib import Path

from harness import Backend, ConfigDirectory, Json, StaticEnvoy, build_policy_config, static, trap, wait_until, wire
from harness.proxy import TRAP_PATTERN
from harness.rules import build_role_entry, is_call_allowed


def inject_trap_on_trailers(bootstrap: Json, directory: Path) -> None:
    listener = static.get_listener(bootstrap)
    names = static.get_toolgate_filter_names(listener)
    codes = [static.get_plugin_config(listener, name)["vm_config"]["code"]["local"] for name in names]
    first_module = codes[0]["filename"]
    faulty_module = directory / "faulty.wasm"
    faulty_module.write_bytes(trap.inject_trap(Path(first_module).read_bytes(), "proxy_on_request_trailers"))
    for code in codes:
        code["filename"] = str(faulty_module) if code["filename"] == first_module else code["filename"]


def test_a_trapped_filter_denies_and_then_recovers(
    config_directory: ConfigDirectory, layout: str, backend: Backend
) -> None:
    config = build_policy_config({"ledger": build_role_entry("clerk")})
    with StaticEnvoy(
        config_directory, layout, config, lambda bootstrap: inject_trap_on_trailers(bootstrap, config_directory.path)
    ) as envoy:
        clerk = envoy.create_caller(role="clerk")
        guest = envoy.create_caller(role="guest")
        for _ in range(2):
            backend.reset()
            trapping_request = guest.build_call_request("ledger")
            trapping_request.trailers = {"x-note": "1"}
            since = len(envoy.process.lines)
            assert wire.send_http2(envoy.address, trapping_request).status == 503
            envoy.process.wait_for_line(TRAP_PATTERN.pattern, since, timeout=10)
            # The reader and the holder reload separately. Until both have, calls fail with `filter_missing`.
            wait_until(lambda: b'"rule_denied"' in envoy.send(guest.build_call_request("ledger")).body, timeout=60)
            assert not backend.requests
            assert not is_call_allowed(guest, backend, "ledger")
            assert is_call_allowed(clerk, backend, "ledger")
