//! The Envoy child process.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io,
    num::NonZeroU16,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::process::{Child, Command};

/// How long Envoy has to exit before it is killed. It handles no signal while it compiles a module.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// The reason why the Envoy process is not running.
#[derive(Debug, thiserror::Error)]
pub enum EnvoyError {
    /// This program could not be started.
    #[error(
        "cannot start Envoy as {0:?} (put `envoy` on PATH or name the binary in ENVOY; it needs the V8 wasm runtime)"
    )]
    Start(OsString, #[source] io::Error),
    /// Envoy exited by itself.
    #[error("Envoy stopped ({0}); its own messages are above")]
    Stopped(ExitStatus),
}

/// The settings of the Envoy process.
pub struct LaunchOptions<'a> {
    /// Envoy's bootstrap config.
    pub bootstrap: Value,
    /// The number of worker threads. `None` is one for each core.
    pub concurrency: Option<NonZeroU16>,
    /// How long Envoy keeps a replaced listener.
    pub drain_seconds: u32,
    /// The log level of the wasm filters.
    pub filter_log_level: &'a str,
    /// The name and value of a variable to add to the inherited environment.
    pub environment: Option<(&'a str, String)>,
}

/// A running Envoy, which is killed when this is dropped.
pub struct Envoy(Child);

impl Envoy {
    /// Starts the binary that `ENVOY` names, or else `envoy` from `PATH`.
    pub fn start(options: LaunchOptions) -> Result<Self, EnvoyError> {
        let program =
            env::var_os("ENVOY").filter(|name| !name.is_empty()).unwrap_or_else(|| "envoy".into());
        let mut command = Command::new(&program);
        command
            .args(["--config-yaml", &options.bootstrap.to_string()])
            // Hot restart claims a machine-wide id, which would allow one gateway at a time.
            .arg("--disable-hot-restart")
            .args([
                "--drain-strategy",
                "immediate",
                "--file-flush-interval-msec",
                "100",
                "--log-level",
                "error",
            ])
            .args(["--drain-time-s", &options.drain_seconds.to_string()])
            .args(["--component-log-level", &format!("wasm:{}", options.filter_log_level)])
            .args(["--log-format", "envoy %l: %v"])
            .args(
                options
                    .concurrency
                    .into_iter()
                    .flat_map(|workers| ["--concurrency".into(), workers.to_string()]),
            )
            .envs(options.environment)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        #[cfg(target_os = "linux")]
        kill_on_parent_death(&mut command);
        command.spawn().map(Self).map_err(|error| EnvoyError::Start(program, error))
    }

    /// Returns the pipe from Envoy's stdout, on the first call only.
    pub fn take_access_log(&mut self) -> io::Result<Option<File>> {
        self.0.stdout.take().map(|pipe| pipe.into_owned_fd().map(File::from)).transpose()
    }

    /// Waits until the process exits.
    pub async fn wait_for_exit(&mut self) -> io::Result<ExitStatus> {
        self.0.wait().await
    }

    /// Sends SIGTERM, and SIGKILL after [`SHUTDOWN_TIMEOUT`].
    pub async fn stop(mut self) -> io::Result<()> {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process(pid, Signal::TERM)?;
        }
        match tokio::time::timeout(SHUTDOWN_TIMEOUT, self.0.wait()).await {
            Ok(status) => status.map(drop),
            Err(_) => self.0.kill().await,
        }
    }
}

/// Makes the kernel kill the child when this process dies without cleaning up, as on SIGKILL.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only the child itself can ask for a signal at its parent's death")]
fn kill_on_parent_death(command: &mut Command) {
    let set_death_signal =
        || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(set_death_signal) };
}
