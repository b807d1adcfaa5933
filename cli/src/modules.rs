//! Locates the `.wasm` modules that Envoy loads.

use std::{
    env, fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    path::{self, Path, PathBuf},
    process,
};

use toolgate_envoy::Layout;

/// The file name and contents of each module in this executable. Empty except after `cargo
/// install`.
static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The reason why the modules cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ModulesError {
    /// This module file does not exist.
    #[error("{} is missing (build it with `make build`, or name the modules' directory in TOOLGATE_MODULES)", .0.display())]
    Missing(PathBuf),
    /// The modules' directory cannot be determined or written.
    #[error("cannot find or unpack the modules (name their directory in TOOLGATE_MODULES)")]
    Unknown(#[from] io::Error),
}

/// Returns the modules' directory: `TOOLGATE_MODULES` if it is set, else a cache directory with the
/// embedded modules, else the directory of this executable.
pub fn find_directory() -> Result<PathBuf, ModulesError> {
    match env::var_os("TOOLGATE_MODULES").filter(|configured| !configured.is_empty()) {
        Some(configured) => Ok(path::absolute(configured)?),
        None if !EMBEDDED.is_empty() => Ok(unpack_modules(&get_cache_directory()?, EMBEDDED)?),
        None => {
            Ok(env::current_exe()?.canonicalize()?.parent().map(PathBuf::from).unwrap_or_default())
        }
    }
}

/// Checks that `directory` has every module that `layout` loads.
pub fn check_layout(directory: &Path, layout: Layout) -> Result<(), ModulesError> {
    for module in layout.module_names() {
        let file = directory.join(module).with_extension("wasm");
        if !file.is_file() {
            return Err(ModulesError::Missing(file));
        }
    }
    Ok(())
}

fn get_cache_directory() -> io::Result<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|directory| directory.is_absolute());
    let cache = configured
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .ok_or(io::ErrorKind::NotFound)?;
    Ok(cache.join("toolgate"))
}

/// Writes `modules` to a subdirectory of `cache` that is named by their hash, and returns it. Envoy
/// reads a module again at each push, so the directory is never removed or reused by another build.
fn unpack_modules(cache: &Path, modules: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    let directory = cache.join(format!(
        "modules-{:016x}",
        BuildHasherDefault::<DefaultHasher>::new().hash_one(modules)
    ));
    fs::create_dir_all(&directory)?;
    for (name, bytes) in modules {
        let file = directory.join(name);
        if fs::read(&file).ok().as_deref() != Some(bytes) {
            // Another run may be loading it.
            let temporary_file = file.with_extension(process::id().to_string());
            fs::write(&temporary_file, bytes)?;
            fs::rename(temporary_file, file)?;
        }
    }
    Ok(directory)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_build_has_its_own_directory_and_a_corrupt_module_is_replaced() {
        let cache = env::temp_dir().join(format!("toolgate-modules-test-{}", process::id()));
        let first = unpack_modules(&cache, &[("a.wasm", b"one")]).unwrap();
        assert_ne!(unpack_modules(&cache, &[("a.wasm", b"two")]).unwrap(), first);
        fs::write(first.join("a.wasm"), b"o").unwrap();
        assert_eq!(unpack_modules(&cache, &[("a.wasm", b"one")]).unwrap(), first);
        assert_eq!(fs::read(first.join("a.wasm")).unwrap(), b"one");
        fs::remove_dir_all(cache).unwrap();
    }
}
