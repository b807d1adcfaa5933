//! `toolgate import`: converts an API description or another gateway's files to a config.

use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use serde_json::Value;
use toolgate_import::{
    Imported, NoteKind, Overlay, Settings, light_gateway, mcp, mcp_runtime, openapi, to_yaml,
};
use toolgate_validate::{spec::BackendProtocol, target::BaseUrl};

use crate::{
    Result, arguments::parse_key_value, format::format_count, load::compile_schemas_and_rules,
};

/// Arguments of `toolgate import`.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
    /// Fail, and print no config, if anything is skipped
    #[arg(long, global = true)]
    strict: bool,
}

#[derive(clap::Subcommand)]
enum Source {
    /// An OpenAPI 3 or Swagger 2.0 document, in JSON or YAML
    Openapi(OpenApiArgs),
    /// A live MCP server
    Mcp(McpArgs),
    /// light-gateway's files, or its config directory
    LightGateway {
        /// Config files, or directories of them
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
    },
    /// mcp-runtime's manifests, metadata files or rendered policies
    McpRuntime {
        /// Resource files, or directories of them
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Convert only this server: NAME or NAMESPACE/NAME
        #[arg(long, value_name = "NAME")]
        server: Option<String>,
        /// Omit the tools, for use with a catalog from `import mcp`
        #[arg(long)]
        trust_only: bool,
    },
}

#[derive(clap::Args)]
struct ServiceArgs {
    /// The key of `backends` that the tools call
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    service: String,
    /// A prefix for each tool's name
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// Apply the edits in this overlay; may be repeated
    #[arg(long, value_name = "FILE")]
    overlay: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct OpenApiArgs {
    /// The OpenAPI document
    file: PathBuf,
    #[command(flatten)]
    service: ServiceArgs,
    /// Only operations with this tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// Only operations at or below this path; may be repeated
    #[arg(long)]
    path: Vec<String>,
    /// Only this operationId, or key such as /orders@get; may be repeated
    #[arg(long, value_name = "ID")]
    operation: Vec<String>,
    /// A prefix for each path, for a backend whose URL has no base path
    #[arg(long, value_name = "PATH")]
    base_path: Option<String>,
    /// Declare output schemas, so that a call fails if its response does not match the document
    #[arg(long)]
    output_schemas: bool,
}

#[derive(clap::Args)]
struct McpArgs {
    /// The server's MCP endpoint
    url: String,
    #[command(flatten)]
    service: ServiceArgs,
    /// The protocol variant to use, instead of negotiating it with the server
    #[arg(long = "era", value_name = "ERA", value_parser = ["legacy", "stateless"])]
    protocol: Option<String>,
    /// Send the bearer token from this environment variable
    #[arg(long, value_name = "VARIABLE")]
    token: Option<String>,
    /// Send a header with its value from an environment variable; may be repeated
    #[arg(long, value_name = "NAME=VARIABLE", value_parser = parse_key_value)]
    header: Vec<(String, String)>,
    /// Trust the certificate authorities in this PEM file instead of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Write the server's safety annotations to this file, as an overlay to review
    #[arg(long, value_name = "FILE")]
    suggestions: Option<PathBuf>,
    /// The timeout for reading the complete tool list
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    timeout: u64,
}

#[derive(Debug, thiserror::Error)]
enum ImportError {
    #[error("{0} skipped, and --strict is set")]
    SkippedInStrictMode(usize),
    #[error("the environment variable that {0} names is not set")]
    UnsetVariable(&'static str),
    #[error(
        "a document is never fetched: save it first, as with `curl -o openapi.yaml URL`, and name that file"
    )]
    UrlInsteadOfFile,
    #[error("the URL is not usable")]
    Url(#[from] toolgate_validate::target::UrlError),
    #[error("cannot write {}", .0.display())]
    WriteSuggestions(PathBuf, #[source] io::Error),
    #[error(
        "{} exists and may contain reviewed edits, so it is not replaced: pass it as --overlay to apply it, \
         and omit --suggestions or give it a new file to compare",
        .0.display()
    )]
    SuggestionsExist(PathBuf),
}

/// Runs the importer, then prints the config to stdout and the notes to stderr.
pub fn execute(args: Args) -> Result {
    let Imported { document, notes } = match args.source {
        Source::Openapi(source) => source.import_tools()?,
        Source::Mcp(source) => source.import_tools()?,
        Source::LightGateway { paths } => light_gateway::import(&paths, compile_schemas_and_rules)?,
        Source::McpRuntime { paths, server, trust_only } => mcp_runtime::import(
            &paths,
            &mcp_runtime::Options { server, trust_only },
            compile_schemas_and_rules,
        )?,
    };
    for note in &notes {
        eprintln!("{note}");
    }
    let skipped_count = notes.iter().filter(|note| note.kind == NoteKind::Skipped).count();
    if args.strict && skipped_count > 0 {
        return Err(ImportError::SkippedInStrictMode(skipped_count).into());
    }
    io::stdout().write_all(to_yaml(&document)?.as_bytes())?;
    let tools = format_count(count_tools(&document), "tool");
    let review_count = notes.len() - skipped_count;
    eprintln!("imported {tools}; {skipped_count} skipped, {review_count} to review");
    Ok(())
}

/// Counts the tools at the top level of `document` and in each of its profiles.
fn count_tools(document: &Value) -> usize {
    let mut section_sets = vec![document];
    if let Some(Value::Object(profiles)) = document.get("profiles") {
        section_sets.extend(profiles.values());
    }
    section_sets
        .iter()
        .filter_map(|sections| sections.pointer("/mcp-router/tools")?.as_array())
        .map(Vec::len)
        .sum()
}

impl ServiceArgs {
    fn into_settings(self) -> Result<Settings> {
        Ok(Settings {
            service: self.service,
            prefix: self.prefix.unwrap_or_default(),
            overlay: Overlay::read_files(&self.overlay)?,
            compile_check: compile_schemas_and_rules,
        })
    }
}

impl OpenApiArgs {
    fn import_tools(self) -> Result<Imported> {
        if ["http:", "https:"].iter().any(|scheme| self.file.starts_with(scheme)) {
            return Err(ImportError::UrlInsteadOfFile.into());
        }
        let options = openapi::Options {
            selection: openapi::Selection {
                tags: self.tag,
                paths: self.path,
                operations: self.operation,
            },
            output_schemas: self.output_schemas,
            base_path: self.base_path.unwrap_or_default(),
        };
        Ok(openapi::import(&self.file, &self.service.into_settings()?, &options)?)
    }
}

impl McpArgs {
    fn import_tools(self) -> Result<Imported> {
        // Errors repeat neither the variable's name nor the URL, because either may be a secret.
        let read_variable =
            |variable: &str, flag| env::var(variable).map_err(|_| ImportError::UnsetVariable(flag));
        let mut server =
            mcp::Server::new(BaseUrl::parse_with_query(&self.url).map_err(ImportError::Url)?);
        server.protocol = self.protocol.map(|protocol| {
            if protocol == "legacy" { BackendProtocol::Legacy } else { BackendProtocol::Stateless }
        });
        server.ca = self.ca;
        server.timeout = Duration::from_secs(self.timeout);
        for (name, variable) in self.header {
            server.headers.push((name, read_variable(&variable, "--header")?.trim().into()));
        }
        if let Some(variable) = self.token {
            server.headers.push((
                "authorization".into(),
                format!("Bearer {}", read_variable(&variable, "--token")?.trim()),
            ));
        }
        let (imported, suggestions) = mcp::import(&server, &self.service.into_settings()?)?;
        if let Some(file) = self.suggestions {
            // An existing file may be a reviewed overlay, so it is never overwritten.
            let text = to_yaml(&suggestions)?;
            let result = fs::File::create_new(&file)
                .and_then(|mut created| created.write_all(text.as_bytes()));
            result.map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => ImportError::SuggestionsExist(file),
                _ => ImportError::WriteSuggestions(file, error),
            })?;
        }
        Ok(imported)
    }
}
