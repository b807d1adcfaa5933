//! The fuel counter. It is thread-local because fuel is consumed in callbacks from third-party
//! engines, which pass no context.

use std::cell::Cell;
use std::fmt;

const BASE_STEPS: i64 = 1 << 22;
const STEPS_PER_INPUT_BYTE: i64 = 16;
const UNLIMITED: i64 = i64::MAX;

thread_local! {
    /// Negative once the fuel is exhausted.
    static REMAINING_FUEL: Cell<i64> = const { Cell::new(UNLIMITED) };
    /// The input size that the innermost running check was started with.
    static INPUT_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The error for a check that exceeded its fuel limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct OutOfFuel {
    input_bytes: usize,
}

impl fmt::Display for OutOfFuel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "evaluation exceeded the limit of {} steps", compute_limit(self.input_bytes))?;
        if self.input_bytes > 0 {
            write!(f, " for an input of {} bytes", self.input_bytes)?;
        }
        Ok(())
    }
}

fn compute_limit(input_bytes: usize) -> i64 {
    BASE_STEPS + STEPS_PER_INPUT_BYTE * input_bytes as i64
}

/// Runs `check` with the fuel limit for an input of `input_bytes`: 2^22 steps, plus 16 per byte.
///
/// If the fuel runs out, the result of `check` is meaningless and is discarded. A nested call also
/// consumes the fuel of the enclosing call, and exhausting the inner limit exhausts the outer one.
pub fn run_with_fuel<R>(input_bytes: usize, check: impl FnOnce() -> R) -> Result<R, OutOfFuel> {
    let outer_fuel = REMAINING_FUEL.get();
    let initial_fuel = outer_fuel.min(compute_limit(input_bytes));
    REMAINING_FUEL.set(initial_fuel);
    let outer_input_bytes = INPUT_BYTES.replace(input_bytes);
    let result = check();
    INPUT_BYTES.set(outer_input_bytes);
    let remaining_fuel = REMAINING_FUEL.get();
    REMAINING_FUEL.set(if outer_fuel == UNLIMITED {
        UNLIMITED
    } else if remaining_fuel < 0 {
        remaining_fuel
    } else {
        outer_fuel - (initial_fuel - remaining_fuel)
    });
    if remaining_fuel < 0 { Err(OutOfFuel { input_bytes }) } else { Ok(result) }
}

/// Consumes `steps` of fuel for work that is about to be done, and returns false if the fuel is
/// exhausted. The caller must then skip the work, and may return any value.
///
/// Outside [`run_with_fuel`], fuel is unlimited.
#[inline]
pub fn consume_fuel(steps: u64) -> bool {
    let remaining_fuel = REMAINING_FUEL.get();
    if remaining_fuel == UNLIMITED {
        return true;
    }
    let remaining_fuel = remaining_fuel.saturating_sub_unsigned(steps).max(-1);
    REMAINING_FUEL.set(remaining_fuel);
    remaining_fuel >= 0
}

/// Like [`consume_fuel`], but returns an error for use with the `?` operator.
#[inline]
pub fn try_consume_fuel(steps: u64) -> Result<(), OutOfFuel> {
    if consume_fuel(steps) { Ok(()) } else { Err(OutOfFuel { input_bytes: INPUT_BYTES.get() }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: u64 = BASE_STEPS as u64;

    #[test]
    fn limit_grows_with_the_input() {
        assert_eq!(run_with_fuel(0, || consume_fuel(BASE)), Ok(true));
        assert_eq!(run_with_fuel(1, || consume_fuel(BASE + 16)), Ok(true));
        assert_eq!(run_with_fuel(1, || consume_fuel(BASE + 17)), Err(OutOfFuel { input_bytes: 1 }));
    }

    #[test]
    fn fuel_stays_exhausted_until_the_check_ends() {
        let result = run_with_fuel(0, || {
            assert!(!consume_fuel(u64::MAX));
            assert!(!consume_fuel(0));
        });
        assert!(result.is_err());
        assert!(consume_fuel(u64::MAX), "fuel is unlimited outside a check");
    }

    #[test]
    fn nested_checks_consume_the_outer_fuel() {
        let consume_halves = |count| {
            run_with_fuel(0, || {
                (0..count).all(|_| run_with_fuel(0, || consume_fuel(BASE / 2)).is_ok())
            })
        };
        assert_eq!(consume_halves(2), Ok(true));
        assert!(consume_halves(3).is_err());
        assert!(run_with_fuel(1 << 30, || run_with_fuel(0, || consume_fuel(BASE + 1))).is_err());
    }

    #[test]
    fn error_names_the_limit_and_the_input_size() {
        let mut inner_result = Ok(());
        let error = run_with_fuel(10, || inner_result = try_consume_fuel(u64::MAX)).unwrap_err();
        assert_eq!(inner_result, Err(error));
        assert_eq!(
            error.to_string(),
            "evaluation exceeded the limit of 4194464 steps for an input of 10 bytes"
        );
    }
}
