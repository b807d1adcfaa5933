//! In `paired`, the dispatch routes match on a header, so no client may send it.

use crate::abi::Abi;
use crate::exchange::build_text_response;
use toolgate_config::headers::CLUSTER_HEADER;
use toolgate_protocol::Headers;

/// Answers a request that has the reserved header with a 403, and returns whether it did.
pub fn reject_reserved_header<A: Abi>(headers: &Headers) -> bool {
    let is_present = headers.has(CLUSTER_HEADER);
    if is_present {
        A::send_local_response(&build_text_response(
            "403",
            "toolgate: x-toolgate-cluster is reserved\n",
        ));
    }
    is_present
}
