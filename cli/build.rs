//! Embeds the wasm modules in the executable for `cargo install`, which delivers only one file.
//! Every other build finds the modules beside the executable, and does not compile them here.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const EMBED: &str = "TOOLGATE_EMBED_MODULES";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={EMBED}");
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    // Cargo leaves this file in the checkouts that it makes for `--git`.
    let is_enabled =
        env::var(EMBED).map_or_else(|_| root.join(".cargo-ok").exists(), |choice| choice == "1");
    let modules = if is_enabled { build_modules(&root, &output_directory)? } else { Vec::new() };
    let entries = modules.iter().map(|file| {
        format!("({:?}, include_bytes!({file:?})),", file.file_name().unwrap_or_default())
    });
    Ok(fs::write(
        output_directory.join("embedded.rs"),
        format!("&[{}]", String::from_iter(entries)),
    )?)
}

fn build_modules(root: &Path, output_directory: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    for sources in ["filters", "shared"] {
        println!("cargo::rerun-if-changed={}", root.join(sources).display());
    }
    let mut make = Command::new("make");
    make.arg("modules")
        .current_dir(root)
        .env("CARGO_TARGET_DIR", output_directory.join("target"))
        .stdout(std::io::stderr());
    // These describe the build of this program, and would override the wasm target's own settings.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC", "RUSTC_WORKSPACE_WRAPPER"] {
        make.env_remove(variable);
    }
    // An inherited selection of profile or layouts must not change which modules are embedded.
    make.env_remove("LAYOUTS").env_remove("MAKEFLAGS");
    if !make.status().is_ok_and(|status| status.success()) {
        return Err(format!(
            "`make modules` failed; set {EMBED}=0 to install the command without its modules"
        )
        .into());
    }
    let built = fs::read_dir(root.join("dist"))?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    Ok(built
        .into_iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .collect())
}
