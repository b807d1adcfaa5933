//! The masking keywords of a schema: `x-mask`, `x-mask-pattern` and `x-sensitive`.

mod advertised;
mod patterns;
mod rewriter;

pub use advertised::advertise_output_schema;
pub use rewriter::Rewriter;
