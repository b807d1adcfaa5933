//! The result cache, quotas, concurrency limits and sandbox mocks.

mod cache;
mod quotas;
mod sandbox;
