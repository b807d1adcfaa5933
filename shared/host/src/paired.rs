//! The two filters of the `paired` layout, which run in one VM.
//!
//! Without `allow_on_headers_stop_iteration`, a filter that pauses a message's headers gets none of
//! its body. So one filter pauses the headers, while the filter before it reads the body:
//!
//! 1. The [`Reader`] lets the request's headers continue, and the [`Holder`] pauses them.
//! 2. The reader moves the body into its own memory. It lets one placeholder byte continue, so that
//!    the holder will get a body callback.
//! 3. The reader runs the stages. In a deferred callback, it replaces the holder's headers and
//!    resumes the holder.
//! 4. The holder replaces the placeholder with the backend's body.
//!
//! A response that must be held reaches the holder first, so the roles are reversed: the holder
//! drains the body, and the reader pauses the headers and replaces the placeholder.

mod drained_body;
mod holder;
mod reader;
mod registry;
mod reserved_header;

pub use holder::Holder;
pub use reader::Reader;
