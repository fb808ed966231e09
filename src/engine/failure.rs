//! The ways in which the engine can fail to say yes.

use doorbuster_core::Refusal;
use doorbuster_ledger::{Fault, FaultKind};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Never to be shown as a refusal: the change may have been made.
    #[error("the ledger did not say whether this was done; retry with the same Idempotency-Key or reference")]
    OutcomeUnknown,
    #[error("the server failed, changed nothing, and logged the cause")]
    Internal,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault.kind() {
            FaultKind::Unavailable | FaultKind::Full | FaultKind::Conflict | FaultKind::Locked => Refusal::Busy.into(),
            FaultKind::Unknown => Self::OutcomeUnknown,
            FaultKind::Rejected => {
                tracing::error!(%fault, "the ledger rejected a request");
                Self::Internal
            }
        }
    }
}
