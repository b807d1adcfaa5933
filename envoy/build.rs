//! Compiles the Envoy protos that `envoy-types` ships into descriptors, with which the xDS server
//! turns the rendered JSON into protobuf.

use std::{env, error::Error, fs, path::PathBuf};

use cargo_metadata::{CargoOpt, MetadataCommand};

const INCLUDES: [&str; 5] =
    ["data-plane-api", "xds", "googleapis", "protoc-gen-validate", "cel-spec/proto"];

/// Every message that is rendered as a resource or inside a `typed_config`.
const FILES: [&str; 19] = [
    "config/cluster/v3/cluster",
    "config/listener/v3/listener",
    "config/route/v3/route",
    "config/trace/v3/opentelemetry",
    "extensions/access_loggers/stream/v3/stream",
    "extensions/filters/http/header_mutation/v3/header_mutation",
    "extensions/filters/http/jwt_authn/v3/config",
    "extensions/filters/http/lua/v3/lua",
    "extensions/filters/http/ratelimit/v3/rate_limit",
    "extensions/filters/http/rbac/v3/rbac",
    "extensions/filters/http/router/v3/router",
    "extensions/filters/http/upstream_codec/v3/upstream_codec",
    "extensions/filters/http/wasm/v3/wasm",
    "extensions/filters/network/http_connection_manager/v3/http_connection_manager",
    "extensions/load_balancing_policies/maglev/v3/maglev",
    "extensions/rbac/matchers/upstream_ip_port/v3/upstream_ip_port_matcher",
    "extensions/retry/host/previous_hosts/v3/previous_hosts",
    "extensions/transport_sockets/tls/v3/tls",
    "extensions/upstreams/http/v3/http_protocol_options",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let metadata = MetadataCommand::new()
        .features(CargoOpt::SomeFeatures(vec!["proto-files".into()]))
        .other_options(["--filter-platform".into(), env::var("TARGET")?])
        .exec()?;
    let package = metadata.packages.iter().find(|package| package.name == "envoy-types");
    let protos =
        package.ok_or("envoy-types is not a dependency")?.manifest_path.with_file_name("proto");

    let mut compiler = protox::Compiler::new(INCLUDES.map(|directory| protos.join(directory)))?;
    compiler.include_imports(true).open_files(FILES.map(|file| format!("envoy/{file}.proto")))?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("envoy.descriptors"),
        compiler.encode_file_descriptor_set(),
    )?;
    Ok(())
}
