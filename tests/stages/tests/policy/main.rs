//! Access rules, response filters, and the load errors that keep them from failing open.

mod approval;
mod cel_context;
mod cell_grants;
mod claim_dimensions;
mod claim_splitting;
mod column_filters;
mod column_removal;
mod combined_roles;
mod endpoint_matching;
mod fail_open_configs;
mod large_claims;
mod page_shapes;
mod path_collisions;
mod payloads;
mod random_policy;
mod reference_comparison;
mod reference_filter;
mod request_access;
mod risky_tools;
mod row_filters;
mod rule_errors;
mod rule_evaluation;
mod scopes;
mod support;
mod trust;
mod visibility;
