"""`toolgate run` as a process: the files that it watches, the resources that it updates, and its shutdown."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import (
    Backend,
    ConfigDirectory,
    Gateway,
    TokenIssuer,
    build_open_config,
    build_policy_config,
    build_tool,
    run_toolgate,
    trap,
    wait_until,
    wire,
)
from harness.gateway import CONFIG_LIVE_PATTERN
from harness.rules import build_cel_entry

CONFIG = build_policy_config({"stock": build_cel_entry("true")})


def test_an_ordinary_edit_does_not_update_the_listener(gateway: Gateway) -> None:
    gateway.load_config(CONFIG)
    before = gateway.get_stats("listener_manager.listener_(added|modified|in_place_updated)")
    gateway.load_config(build_policy_config({"moved": build_cel_entry("true")}, build_tool("moved", serviceId="other")))
    assert gateway.create_caller().call("moved").succeeded
    assert gateway.get_stats("listener_manager.listener_(added|modified|in_place_updated)") == before


def test_keys_are_reloaded_and_keys_that_envoy_rejects_change_nothing(config_directory: ConfigDirectory) -> None:
    keys = config_directory.path / "jwks.json"
    new_issuer = TokenIssuer()
    with Gateway(config_directory, "fused", CONFIG, "--log-level", "warn") as gateway:
        since = len(gateway.process.lines)
        keys.write_text('{"keys": [{"kty": "RSA"}]}')
        gateway.process.wait_for_line("config rejected by Envoy", since, timeout=60)
        gateway.process.wait_for_line("last good config", since, timeout=60)
        assert gateway.create_caller().call("stock").succeeded
        assert "status=200" in gateway.process.wait_for_line(r"^\d{4}-.* stock ", since, timeout=20)

        keys.write_text(json.dumps(new_issuer.jwks))
        gateway.process.wait_for_line(CONFIG_LIVE_PATTERN, since, timeout=60)
        assert gateway.create_caller().call("stock").status == 401
        assert gateway.create_client(token=new_issuer.issue_token()).call("stock").succeeded


def test_a_credential_added_by_an_edit_is_read_from_the_environment(
    config_directory: ConfigDirectory, backend: Backend
) -> None:
    def build_config(variable: str) -> dict[str, object]:
        backends = {"api": {"url": backend.url, "credential": {"mode": "static", "env": variable}}}
        return build_open_config(build_tool("stock")) | {"backends": backends}

    with Gateway(
        config_directory,
        "fused",
        build_open_config(build_tool("stock")),
        env={"STOCK_KEY": "k3y", "TOOLGATE_SECRET": ""},
    ) as gateway:
        gateway.process.wait_for_line(
            "NOT_EXPORTED", gateway.push_invalid_config(build_config("NOT_EXPORTED")), timeout=5
        )
        gateway.load_config(build_config("STOCK_KEY"))
        assert gateway.create_client().call("stock").succeeded
        assert backend.get_single_request().headers["authorization"] == "Bearer k3y"
        # A tool that needs approval loads only with an encryption key, so `toolgate run` generated one.
        gateway.load_config(build_open_config(build_tool("pay", safety={"humanApprovalRequired": True})))


def is_listening(address: wire.Address) -> bool:
    try:
        address.connect().close()
    except ConnectionError:
        return False
    return True


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_envoy_ends_with_the_command(config_directory: ConfigDirectory, stop_signal: signal.Signals) -> None:
    # No request is sent, so a minimal module avoids the time that V8 takes to compile the real one.
    (config_directory.path / "toolgate.wasm").write_bytes(trap.build_trapping_module())
    with Gateway(config_directory, "fused", CONFIG, env={"TOOLGATE_MODULES": str(config_directory.path)}) as gateway:
        second_run = run_toolgate("run", config_directory.file, "--listen", str(gateway.address))
        assert second_run.returncode == 1 and str(gateway.address) in second_run.stderr
        gateway.process.child.send_signal(stop_signal)
        assert gateway.process.child.wait(30) == (0 if stop_signal == signal.SIGTERM else -stop_signal)
        wait_until(lambda: not is_listening(gateway.address))


def test_an_envoy_that_stops_ends_the_command(config_directory: ConfigDirectory) -> None:
    completed = run_toolgate("run", config_directory.save_config(CONFIG), "--listen", "0", env={"ENVOY": "false"})
    assert completed.returncode == 1 and "Envoy stopped" in completed.stderr


def test_a_path_is_relative_to_its_file_and_a_conflict_names_both_files(
    config_directory: ConfigDirectory, tmp_path: Path
) -> None:
    catalog = tmp_path / "catalog.yaml"
    catalog.write_text("mcp-router:\n  path: /a\n")
    auth = config_directory.path / "auth.json"
    auth.write_text(json.dumps(config_directory.auth))
    assert run_toolgate("check", os.path.relpath(catalog), os.path.relpath(auth)).returncode == 0
    assert run_toolgate("check", config_directory.path, catalog).returncode == 0

    (config_directory.path / "more.yaml").write_text("\n\nmcp-router.path: /b\n")
    completed = run_toolgate("check", catalog, config_directory.path)
    assert completed.returncode == 1 and "catalog.yaml:2" in completed.stderr and "more.yaml:3" in completed.stderr


def test_a_complete_config_may_be_named_like_a_section(config_directory: ConfigDirectory) -> None:
    assert (
        run_toolgate(
            "check", config_directory.save_config(CONFIG).rename(config_directory.path / "sandbox.yaml")
        ).returncode
        == 0
    )
