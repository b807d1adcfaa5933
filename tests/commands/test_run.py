"""How `toolgate run` starts and stops."""

import os
import signal

import pytest

from harness import ConfigDirectory, Gateway, build_open_config, build_tool, run_toolgate, wire

CONFIG = build_open_config(build_tool("stock"))


def get_run_error(config_directory: ConfigDirectory, *flags: str, env: dict[str, str] | None = None) -> str:
    """Runs `toolgate run`, asserts that it fails before listening, and returns its stderr."""
    completed = run_toolgate(
        "run", config_directory.file, "--layout", "fused", "--admin", str(wire.allocate_address()), *flags, env=env
    )
    assert completed.returncode != 0 and "listening on" not in completed.stderr and "panicked" not in completed.stderr
    return completed.stderr


def test_ctrl_c_stops_envoy_too_and_quiet_logs_no_calls(config_directory: ConfigDirectory) -> None:
    with Gateway(config_directory, "fused", CONFIG, "--quiet") as gateway:
        assert gateway.create_client().call("stock").succeeded
        gateway.process.child.send_signal(signal.SIGINT)
        assert gateway.process.child.wait(30) in (0, 130)
        with pytest.raises(ProcessLookupError):
            os.killpg(gateway.process.child.pid, 0)
        assert "stock" not in gateway.process.get_output()


def test_an_invalid_config_starts_nothing(config_directory: ConfigDirectory) -> None:
    config_directory.save_config(build_open_config(build_tool("stock", "no-slash")))
    assert "stock" in get_run_error(config_directory, "--listen", str(wire.allocate_address()))


def test_a_missing_envoy_is_named(config_directory: ConfigDirectory) -> None:
    config_directory.save_config(CONFIG)
    missing_path = str(config_directory.path / "no-envoy")
    assert missing_path in get_run_error(
        config_directory, "--listen", str(wire.allocate_address()), env={"ENVOY": missing_path}
    )


def test_missing_modules_are_named(config_directory: ConfigDirectory) -> None:
    config_directory.save_config(CONFIG)
    env = {"TOOLGATE_MODULES": str(config_directory.path)}
    assert "toolgate.wasm" in get_run_error(config_directory, "--listen", str(wire.allocate_address()), env=env)


def test_a_port_in_use_is_named(config_directory: ConfigDirectory) -> None:
    config_directory.save_config(CONFIG)
    used_address = f"127.0.0.1:{config_directory.backends['api'].port}"
    assert used_address in get_run_error(config_directory, "--listen", used_address)
