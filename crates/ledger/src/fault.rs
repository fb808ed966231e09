//! Failures of the ledger, sorted by what a caller may conclude from them.

use std::{error::Error, fmt, sync::Arc};

#[derive(Clone, Debug)]
pub struct Fault {
    kind: FaultKind,
    cause: Arc<dyn Error + Send + Sync>,
}

/// After any kind but `Unknown`, the transaction has changed nothing and never will.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The database could not be reached, or did not answer.
    Unavailable,
    /// The database answered that it has no room.
    Full,
    /// Another transaction was in the way; a second try may pass.
    Conflict,
    /// Another transaction has held a lock for as long as this one may wait.
    Locked,
    /// This work will fail however often it is tried.
    Rejected,
    /// The commit was sent, and may or may not have happened.
    Unknown,
}

impl Fault {
    pub fn new(kind: FaultKind, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind, cause: cause.into().into() }
    }

    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The cause alone, with no word of what it means for the ledger.
    pub fn reason(&self) -> String {
        self.cause.to_string()
    }

    pub(crate) fn rejected(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::new(FaultKind::Rejected, cause)
    }

    /// Silence in answer to a commit proves nothing. Nor does a server's full disk: its recovery may yet find the
    /// commit in its log.
    pub(crate) fn during_commit(self, is_on_server: bool) -> Self {
        match self.kind {
            FaultKind::Unavailable => Self { kind: FaultKind::Unknown, ..self },
            FaultKind::Full if is_on_server => Self { kind: FaultKind::Unknown, ..self },
            _ => self,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            FaultKind::Unavailable => write!(out, "the ledger is unavailable: {}", self.cause),
            FaultKind::Unknown => write!(out, "the ledger did not confirm a commit: {}", self.cause),
            FaultKind::Full | FaultKind::Conflict | FaultKind::Locked | FaultKind::Rejected => self.cause.fmt(out),
        }
    }
}

impl Error for Fault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}
