//! `toolgate run`: serves a config on a local Envoy, through an xDS server on loopback.

mod audit_log;
mod envoy;
mod port;

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU16,
    thread,
};

use envoy::{Envoy, EnvoyError, LaunchOptions};
use port::Port;
use tokio::{net::TcpListener, sync::mpsc::UnboundedReceiver};
use toolgate_config::{SECRET_VARIABLE, encode_hex};
use toolgate_envoy::{
    Gateway, Layout, Proxy, bootstrap,
    xds::{self, AckStatus, Event, Fleet},
};
use toolgate_validate::target::BaseUrl;

use crate::{
    Result,
    load::{ConfigPaths, Diagnostic},
    modules,
    publisher::Publisher,
    serving,
};

/// The arguments of `toolgate run`.
#[derive(clap::Args)]
#[command(after_help = "ENVOY names the Envoy binary; without it, `envoy` is taken from PATH.")]
pub struct Args {
    #[command(flatten)]
    config: ConfigPaths,
    /// Where clients connect. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = serving::DEFAULT_LISTEN, value_parser = serving::parse_address)]
    listen: SocketAddr,
    /// Envoy's admin interface
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = serving::parse_address)]
    admin: SocketAddr,
    #[arg(long, default_value = "split")]
    layout: Layout,
    /// Envoy's worker threads [default: one per core]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    /// How long calls may continue on a listener that an edit has replaced
    #[arg(long, value_name = "N", default_value_t = 600)]
    drain_seconds: u32,
    /// Turn the access log off
    #[arg(long)]
    quiet: bool,
    /// Print each call's audit record as JSON instead of a readable line
    #[arg(long, conflicts_with = "quiet")]
    json: bool,
    /// How much the filters log
    #[arg(long, value_name = "LEVEL", default_value = "warn", value_parser = ["trace", "debug", "info", "warn", "error"])]
    log_level: String,
}

#[derive(Debug, thiserror::Error)]
#[error("config rejected by Envoy: {0}")]
struct ConfigRejected(String);

/// Runs Envoy until Ctrl-C or SIGTERM, and pushes each saved change of the config.
pub fn execute(args: Args) -> Result {
    serving::block_on(run(args))
}

async fn run(args: Args) -> Result {
    let interrupted = serving::watch_shutdown_signals()?;
    let listen = Port::claim(args.listen, "--listen")?;
    let admin = Port::claim(args.admin, "--admin")?;
    let proxy = Proxy {
        layout: args.layout,
        listen: listen.address,
        modules: modules::find_directory()?,
        system_ca: serving::find_local_ca_bundle(),
        access_log: !args.quiet,
    };
    let mut publisher = Publisher::new(args.config, proxy.clone(), find_unset_variables);
    let (fleet, events) = Fleet::new(publisher.build_snapshot()?);
    modules::check_layout(&proxy.modules, args.layout)?;

    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let server = BaseUrl::parse(&format!("http://{}", socket.local_addr()?))?;
    let xds_server = xds::serve(socket, None, fleet.clone())?;
    let mut envoy = Envoy::start(LaunchOptions {
        bootstrap: bootstrap::render_dynamic(&server, None, Some(admin.address)),
        concurrency: args.concurrency,
        drain_seconds: args.drain_seconds,
        filter_log_level: &args.log_level,
        environment: generate_secret_if_unset()?.map(|secret| (SECRET_VARIABLE, secret)),
    })?;
    let relay = envoy
        .take_access_log()?
        .map(|log| thread::spawn(move || audit_log::copy_to_stdout(log, args.json)));

    let urls = publisher.urls.iter().map(|url| format!("listening on {url}\n"));
    let banner = format!("admin on http://{}\n{}", admin.address, String::from_iter(urls));
    let outcome = tokio::select! {
        // Ctrl-C reaches Envoy too, whose exit must then not be reported as a failure.
        biased;
        () = interrupted => Ok(()),
        status = envoy.wait_for_exit() => return Err(EnvoyError::Stopped(status?).into()),
        stopped = xds_server => stopped.map_err(Into::into),
        rejected = report_events(events, &listen, banner) => rejected.map_err(Into::into),
        never = publisher.publish_changes(&fleet) => match never {},
    };
    envoy.stop().await?;
    if let Some(relay) = relay {
        // The thread ends once it has printed the last record.
        _ = relay.join();
    }
    outcome
}

/// Prints Envoy's ACKs and NACKs, and `banner` once it first serves. Fails if Envoy rejects the
/// first config, since it then has nothing to serve.
async fn report_events(
    mut events: UnboundedReceiver<Event>,
    listen: &Port,
    banner: String,
) -> Result<(), ConfigRejected> {
    let mut live_number = None;
    while let Some(event) = events.recv().await {
        match (event, live_number) {
            (Event::Decided(_, AckStatus::Accepted(snapshot)), _) => {
                listen.wait_until_listening().await;
                match live_number.replace(snapshot.number) {
                    None => eprint!("{banner}"),
                    Some(previous) if previous == snapshot.number => {
                        eprintln!("the last good config keeps serving")
                    }
                    Some(_) => eprintln!("config {} is live", snapshot.number),
                }
            }
            (Event::Decided(_, AckStatus::Rejected(_, reason)), None) => {
                return Err(ConfigRejected(reason));
            }
            (Event::Decided(_, AckStatus::Rejected(_, reason)), Some(_)) => {
                eprintln!("{}", ConfigRejected(reason))
            }
            (Event::Connected(_) | Event::Disconnected(_), _) => {}
        }
    }
    Ok(())
}

/// Reports each credential variable that is not set. Envoy inherits this process's environment,
/// which a config edit cannot change.
fn find_unset_variables(gateway: &Gateway) -> Vec<Diagnostic> {
    let needed = gateway
        .config
        .collect_environment_variables()
        .into_iter()
        .filter(|name| *name != SECRET_VARIABLE);
    let unset = needed.filter(|name| !is_set(name)).map(|name| {
        Diagnostic::error(format_args!(
            "a backend's credential is read from {name}, which is not set"
        ))
        .with_fix("export it, then start `toolgate run` again")
    });
    unset.collect()
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Returns a random value for `TOOLGATE_SECRET`, unless the environment has one.
fn generate_secret_if_unset() -> Result<Option<String>, getrandom::Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok((!is_set(SECRET_VARIABLE)).then(|| encode_hex(&bytes)))
}
