//! Everything that can go wrong, and how often it does.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    CrashAtCall,
    CrashAtCommit,
    FreezeAtCall,
    ClockFallsBackAtRestart,
    StatementFails,
    StatementConflicts,
    StatementRejected,
    StatementDelayed,
    /// The caller hears nothing of a commit that did not land.
    CommitLost,
    /// The caller hears nothing of a commit that landed.
    CommitReplyLost,
    /// The caller hears nothing of a commit that has yet to land.
    CommitLandsLate,
    GateCallRunsTwice,
    GateReplyLost,
    PublishUnconfirmed,
    MessageDuplicated,
    MessageOvertaken,
    MessageDelayedPastDeadline,
    AcknowledgementLost,

    Crash,
    Freeze,
    LedgerDown,
    NodeCutOffFromLedger,
    DiskFull,
    GateDown,
    GateFlushed,
    GateReverted,
    BrokerDown,
    BrokerLosesData,
    NodeClockSteps,
    LedgerClockSteps,
}

/// Each strikes one in so many of the calls that it could.
pub const PER_CALL: [(Fault, u64); 18] = [
    (Fault::CrashAtCall, 1500),
    (Fault::CrashAtCommit, 60),
    (Fault::FreezeAtCall, 1500),
    (Fault::ClockFallsBackAtRestart, 1),
    (Fault::StatementFails, 100),
    (Fault::StatementConflicts, 100),
    (Fault::StatementRejected, 200),
    (Fault::StatementDelayed, 200),
    (Fault::CommitLost, 15),
    (Fault::CommitReplyLost, 10),
    (Fault::CommitLandsLate, 25),
    (Fault::GateCallRunsTwice, 5),
    (Fault::GateReplyLost, 30),
    (Fault::PublishUnconfirmed, 3),
    (Fault::MessageDuplicated, 4),
    (Fault::MessageOvertaken, 3),
    (Fault::MessageDelayedPastDeadline, 5),
    (Fault::AcknowledgementLost, 6),
];

/// Each strikes at instants of its own.
pub const TIMED: [Fault; 12] = [
    Fault::Crash,
    Fault::Freeze,
    Fault::LedgerDown,
    Fault::NodeCutOffFromLedger,
    Fault::DiskFull,
    Fault::GateDown,
    Fault::GateFlushed,
    Fault::GateReverted,
    Fault::BrokerDown,
    Fault::BrokerLosesData,
    Fault::NodeClockSteps,
    Fault::LedgerClockSteps,
];

impl Fault {
    pub fn all() -> impl Iterator<Item = Self> {
        PER_CALL.into_iter().map(|(fault, _)| fault).chain(TIMED)
    }
}
