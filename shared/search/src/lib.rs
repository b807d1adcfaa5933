//! Ranks a catalog's tools for a query, for the mcp filter and for `toolgate search`.
//!
//! Build an [`Index`] once per catalog. [`Index::rank_tools`] takes a query and a [`SearchContext`] that
//! describes the caller. It returns a [`Ranking`]: the best tools with their scores, and the reason
//! why each other tool was excluded.
#![warn(missing_docs)]

mod bm25;
mod context;
mod fields;
mod index;
mod ranking;
mod score;
mod text;

pub use context::{ExclusionReason, SearchContext, ToolAccess};
pub use index::Index;
pub use ranking::{RankedTool, Ranking};
pub use score::ScoreComponents;
pub use text::iter_content_words;
