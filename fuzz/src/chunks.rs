//! Splits a body into chunks, as the network might.

use fastrand::Rng;

/// Splits `body` at random offsets. `seed` also sets the maximum chunk size. Chunks may be empty.
pub fn split_into_chunks(mut body: &[u8], seed: u8) -> impl Iterator<Item = &[u8]> {
    let mut rng = Rng::with_seed(seed.into());
    let max_size = 1 << (seed % 8);
    std::iter::from_fn(move || {
        let size = rng.usize(..=max_size).min(body.len());
        if body.is_empty() { None } else { body.split_off(..size) }
    })
}
