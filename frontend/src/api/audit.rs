//! The audit trail of changes to the configuration.

use waypost_api::{AuditEntry, Page};

use super::{Reply, Topic, request};
use crate::browser::encode;

/// Lists the changes to one kind of object, newest first. An empty `kind` lists them all.
pub fn list(kind: &str, pages: usize) -> Reply<Page<AuditEntry>> {
    let path = format!("/audit?kind={}", encode(kind));
    request::read_pages(Topic::Audit, &path, pages)
}
