//! Validates the parts of a document that every filter shares.

use crate::document::{Document, PairRole};
use crate::operations::{self, FleetQuotas, Telemetry};
use crate::profile::{ProfileParts, ProfileReader, read_profiles};
use crate::sections::read_section;
use serde_json::Value;
use toolgate_validate::{Problem, Report, digest, read_settings};

/// A document whose profiles have been read by a filter's own function, which returned `T`.
pub(crate) struct LoadedDocument<T> {
    pub profiles: Vec<ProfileParts<T>>,
    pub telemetry: Telemetry,
    pub fleet_quotas: Option<FleetQuotas>,
    pub pair: Option<PairRole>,
    pub digest: String,
    /// The errors and notices, in the order in which they were found.
    pub problems: Vec<Problem>,
    pub has_errors: bool,
}

/// Validates the normalized `document`, and calls `read_sections` once for each of its profiles.
pub(crate) fn load_document<T>(
    document: &Value,
    read_sections: fn(&mut ProfileReader) -> T,
) -> LoadedDocument<T> {
    let report = Report::default();
    let root_path = report.root();
    let spec: Document = read_settings(document, &root_path).unwrap_or_default();
    let profiles = if document.is_object() {
        read_profiles(document, read_sections, &root_path)
    } else {
        Vec::new()
    };
    let telemetry: Telemetry = read_section(document, "telemetry", &root_path).unwrap_or_default();
    let fleet_quotas: Option<FleetQuotas> = read_section(document, "fleetQuotas", &root_path);
    operations::check_services(&telemetry, fleet_quotas.as_ref(), &root_path);
    LoadedDocument {
        profiles,
        telemetry,
        fleet_quotas,
        pair: spec.pair,
        digest: compute_digest(document),
        has_errors: report.has_errors(),
        problems: report.into_problems(),
    }
}

/// Returns the hex SHA-256 digest of the canonical form of `document`.
pub(crate) fn compute_digest(document: &Value) -> String {
    crate::encode_hex(&digest::hash_value(document))
}
