//! A simulated proxy together with its backend.

use crate::backend::Backend;
use crate::config::complete_config;
use serde_json::Value;
use std::cell::{Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use toolgate_config::{Config, FilterKind, Problem, SECRET_VARIABLE, Severity};
use toolgate_simulator::{Layout, Simulator};

/// The simulated clock's initial value: 2027-01-01T00:00:00Z.
pub const START_TIME_MS: u64 = 1_798_761_600_000;
const SECRET: &str = "a-test-secret-of-at-least-32-characters";

/// The proxy under test.
pub struct Gateway {
    simulator: RefCell<Simulator>,
    /// Receives every request and callout.
    pub backend: Backend,
}

impl Gateway {
    /// Loads `config`, completed by [`complete_config`].
    #[track_caller]
    pub fn new(config: &Value) -> Gateway {
        Gateway::with_environment(config, &[])
    }

    /// Loads `config` with these environment variables. `TOOLGATE_SECRET` has a default.
    #[track_caller]
    pub fn with_environment(config: &Value, variables: &[(&str, &str)]) -> Gateway {
        let is_fused = std::env::var("SIMULATOR_LAYOUT").is_ok_and(|layout| layout == "fused");
        Gateway::with_layout(
            config,
            variables,
            if is_fused { Layout::Fused } else { Layout::Split },
        )
    }

    /// Loads `config` in one layout, whatever `SIMULATOR_LAYOUT` says.
    #[track_caller]
    pub fn with_layout(config: &Value, variables: &[(&str, &str)], layout: Layout) -> Gateway {
        let mut environment = BTreeMap::from([(SECRET_VARIABLE.to_owned(), SECRET.to_owned())]);
        environment.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
        let get_variable = move |name: &str| environment.get(name).cloned();
        match Simulator::new(&complete_config(config), layout, START_TIME_MS, get_variable) {
            Ok(simulator) => {
                Gateway { simulator: RefCell::new(simulator), backend: Backend::new() }
            }
            Err(error) => panic!("the config was rejected:\n{error}"),
        }
    }

    /// Pushes `config` to every filter.
    #[track_caller]
    pub fn push_config(&self, config: &Value) {
        self.simulator_mut().push_config(&complete_config(config)).unwrap();
    }

    /// The simulator, for its clock and for requests that stay in flight.
    pub fn simulator(&self) -> Ref<'_, Simulator> {
        self.simulator.borrow()
    }

    /// The simulator, for restarts and for pushes to one filter.
    pub fn simulator_mut(&self) -> RefMut<'_, Simulator> {
        self.simulator.borrow_mut()
    }
}

/// Returns the errors that `toolgate check` finds in `config`, one on each line, and asserts that
/// there is at least one.
#[track_caller]
pub fn get_load_errors(config: &Value) -> String {
    let problems = check_config(config);
    let errors = problems.iter().filter(|problem| problem.severity == Severity::Error);
    let lines: Vec<String> = errors.map(Problem::to_string).collect();
    assert!(!lines.is_empty(), "the config was accepted: {config}");
    lines.join("\n")
}

/// Returns the notices that `toolgate check` finds in `config`, one on each line, and asserts that
/// there is no error.
#[track_caller]
pub fn get_load_notices(config: &Value) -> String {
    let problems = check_config(config);
    let text = problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n");
    assert!(problems.iter().all(|problem| problem.severity != Severity::Error), "{text}");
    text
}

fn check_config(config: &Value) -> Vec<Problem> {
    let document = match toolgate_config::normalize_document(complete_config(config)) {
        Ok(document) => document,
        Err(problems) => return problems,
    };
    let (config, _) = Config::load_partial(&document, FilterKind::Fused);
    let compile_problems = [toolgate_mcp::check(&config), toolgate_policy::check(&config)];
    config.notices.into_iter().chain(compile_problems.into_iter().flatten()).collect()
}
