//! Takes all that is waiting to the ledger as one transaction, publishes the result, and then replies.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::BuildHasher,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use doorbuster_core::{Claim, Command, Done, Outcome, Refusal, SaleId, SaleTerms, Tag};
use doorbuster_ledger::{Batch, Fault, FaultKind, KnownBuyers, KnownEntries, SaleRefusals, SaleUpdate};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};

use super::{Failure, State, pace::Pace, queue::Queue, snapshots::Snapshot};
use crate::guard::Admitted;

/// A sale always takes the same lane, so one that is slow to lock delays few others. SQLite has one writer.
const SHARED_LEDGER_LANES: usize = 4;

type Reply = oneshot::Sender<Result<Done, Failure>>;
type Job = (Command, Reply);

/// The outcome of a queued command.
pub(super) struct Answer(oneshot::Receiver<Result<Done, Failure>>);

impl Future for Answer {
    type Output = Result<Done, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // A writer that stopped without replying may have committed.
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or(Err(Failure::OutcomeUnknown)))
    }
}

pub(super) struct Writer {
    state: Arc<State>,
    lanes: Vec<Lane>,
    entropy: fn() -> [u8; 32],
}

struct Lane {
    queue: Mutex<Queue<Job>>,
    has_work: Notify,
}

impl Writer {
    pub fn new(state: Arc<State>, queue_size: usize, entropy: fn() -> [u8; 32]) -> Self {
        let lanes = if state.ledger.is_shared() { SHARED_LEDGER_LANES } else { 1 };
        let lane = |_| Lane { queue: Mutex::new(Queue::new(queue_size)), has_work: Notify::new() };
        Self { state, lanes: (0..lanes).map(lane).collect(), entropy }
    }

    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    /// Queues the claim at once. Dropping the answer withdraws it, if its batch has not begun.
    pub fn claim(&self, admitted: Admitted) -> Result<Answer, Refusal> {
        self.submit_claim(admitted, Command::Claim)
    }

    /// All or none.
    pub fn checkout(&self, admitted: Vec<Admitted>) -> Result<Answer, Refusal> {
        self.submit_claims(Command::ClaimTogether(admitted.into_iter().map(unbarred).collect()))
    }

    /// These need no admission, since they can make no order.
    pub fn replay(&self, claims: Vec<Claim>) -> Result<Answer, Refusal> {
        self.submit_claims(Command::Replay(claims))
    }

    /// Entrants wait among their sale's claims, since they come as a crowd too.
    pub fn join(&self, admitted: Admitted) -> Result<Answer, Refusal> {
        self.submit_claim(admitted, Command::Join)
    }

    /// For a claim that the broker has, or may have: its outcome is recorded, so that it is decided once.
    pub fn queued(&self, admitted: Admitted) -> Result<Answer, Refusal> {
        self.submit_claim(admitted, Command::Queued)
    }

    pub fn command(&self, command: Command) -> Result<Answer, Refusal> {
        assert!(command.claims().is_empty(), "a claim must be admitted");
        self.submit(command, Queue::push_command)
    }

    /// In a transaction of their own, since a batch lets one command fail alone.
    pub async fn create_sales(&self, sales: Vec<SaleTerms>) -> Result<SaleRefusals, Fault> {
        let created = self.state.ledger.create_sales(sales, (self.entropy)()).await;
        Ok(created
            .inspect_err(|fault| self.note(fault))?
            .map(|updates| self.publish(updates))
            .err()
            .unwrap_or_default())
    }

    /// There is no timer: a batch is whatever came while the last one was being committed.
    pub async fn run_lane(&self, lane: usize) {
        let Lane { queue, has_work } = &self.lanes[lane];
        let (mut pace, mut is_failing) = (Pace::default(), false);
        loop {
            // Requests that have already arrived are read first, and so share this commit.
            tokio::task::yield_now().await;
            let mut jobs = queue.lock().take(pace.batch_size());
            if jobs.is_empty() {
                has_work.notified().await;
                continue;
            }
            self.state.metrics.commands_waiting.dec_by(jobs.len() as i64);
            // A buyer who hung up would never hear of the hold, and it would keep a unit from the others.
            jobs.retain(|(command, reply)| command.claims().is_empty() || !reply.is_closed());
            let (count, began) = (jobs.len(), Instant::now());
            let (commands, replies) = jobs.into_iter().unzip();
            let written = self.write(commands, replies).await;
            pace.observe(count, began.elapsed());
            let shed = queue.lock().narrow_to(pace.claims_waiting_max());
            self.state.metrics.commands_waiting.dec_by(shed.len() as i64);
            shed.into_iter().for_each(|(_, reply)| drop(reply.send(Err(Refusal::Busy.into()))));
            match (written, is_failing) {
                (Err(fault), false) => tracing::error!(%fault, "cannot write to the ledger"),
                (Ok(()), true) => tracing::info!("writing to the ledger again"),
                _ => continue,
            }
            is_failing = !is_failing;
        }
    }

    fn submit_claim(&self, admitted: Admitted, command: fn(Claim) -> Command) -> Result<Answer, Refusal> {
        self.submit_claims(command(unbarred(admitted)))
    }

    fn submit_claims(&self, command: Command) -> Result<Answer, Refusal> {
        let sale = command.claims()[0].sale.clone();
        self.submit(command, |queue, job| queue.push_claim(sale, job))
    }

    fn submit(&self, command: Command, push: impl FnOnce(&mut Queue<Job>, Job) -> bool) -> Result<Answer, Refusal> {
        let lane = &self.lanes[command.sales().next().map_or(0, |sale| lane_of(sale, self.lanes.len()))];
        let (reply, answer) = oneshot::channel();
        if !push(&mut lane.queue.lock(), (command, reply)) {
            return Err(Refusal::Busy);
        }
        self.state.metrics.commands_waiting.inc();
        lane.has_work.notify_one();
        Ok(Answer(answer))
    }

    /// A batch that the ledger rejects is tried again in halves, so that one bad command fails alone. One that
    /// cannot get its locks is tried again sale by sale, for the same reason.
    async fn write(&self, commands: Vec<Command>, replies: Vec<Reply>) -> Result<(), Fault> {
        let mut parts = vec![(commands, replies)];
        let mut result = Ok(());
        while let Some((commands, mut replies)) = parts.pop().filter(|(commands, _)| !commands.is_empty()) {
            let (known, known_entries) = (self.known_buyers(&commands), self.known_entries(&commands));
            let batch = Arc::new(Batch { known, known_entries, entropy: (self.entropy)(), commands });
            match self.commit(batch.clone()).await {
                Ok(outcomes) => {
                    for (reply, outcome) in replies.into_iter().zip(outcomes) {
                        let _ = reply.send(outcome.map_err(Failure::Refused));
                    }
                }
                Err(fault) if fault.kind() == FaultKind::Rejected && replies.len() > 1 => {
                    let (first, second) = batch.commands.split_at(replies.len() / 2);
                    parts.push((second.to_vec(), replies.split_off(first.len())));
                    parts.push((first.to_vec(), replies));
                }
                Err(fault) if fault.kind() == FaultKind::Locked && spans_sales(&batch.commands) => {
                    let mut by_sale: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
                    for (command, reply) in batch.commands.iter().zip(replies) {
                        by_sale.entry(command.sales().next()).or_default().extend([(command.clone(), reply)]);
                    }
                    parts.extend(by_sale.into_values());
                }
                Err(fault) => {
                    let failure = Failure::from(fault.clone());
                    replies.into_iter().for_each(|reply| drop(reply.send(Err(failure.clone()))));
                    result = Err(fault);
                }
            }
        }
        result
    }

    async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Outcome>, Fault> {
        let State { ledger, metrics, .. } = &*self.state;
        let began = Instant::now();
        metrics.batch_size.observe(batch.commands.len() as f64);
        let decided = ledger.decide(batch).await.inspect_err(|fault| self.note(fault))?;
        metrics.batch_seconds.observe(began.elapsed().as_secs_f64());
        metrics.orders_placed.inc_by(decided.orders_placed as u64);
        self.publish(decided.sales);
        Ok(decided.outcomes)
    }

    fn note(&self, fault: &Fault) {
        self.state.metrics.ledger_faults.inc();
        if fault.kind() == FaultKind::Unknown {
            self.state.snapshots.raise_doubt();
        }
    }

    fn publish(&self, updates: Vec<SaleUpdate>) {
        for update in updates {
            self.state.snapshots.publish(update.sale, Some(&update.buyers), &update.entries);
        }
    }

    /// Tells the ledger which buyers it need not look up. It checks this against the sale's row, under the lock.
    fn known_buyers(&self, commands: &[Command]) -> BTreeMap<SaleId, KnownBuyers> {
        // Sales with no claim count too: the commit's counts may include other nodes' orders, whose buyers must come
        // with them, or the snapshot could refuse nobody.
        let mut by_sale: BTreeMap<&SaleId, Vec<Tag>> =
            commands.iter().flat_map(Command::sales).map(|sale| (sale, Vec::new())).collect();
        for claim in commands.iter().flat_map(Command::claims) {
            by_sale.entry(&claim.sale).or_default().push(Tag::of_buyer(&claim.sale, &claim.buyer));
        }
        let known = by_sale.into_iter().filter_map(|(sale, tags)| {
            self.state.snapshots.read(sale, |snapshot| {
                let returning = tags.into_iter().filter(|tag| snapshot.has_seen(*tag)).collect();
                (sale.clone(), KnownBuyers { places: snapshot.places, returning })
            })
        });
        known.collect()
    }

    /// The ledger has no index of entries by buyer, so it is told which to read.
    fn known_entries(&self, commands: &[Command]) -> BTreeMap<SaleId, KnownEntries> {
        let sales: BTreeSet<_> = commands.iter().flat_map(Command::sales).collect();
        let known = sales.into_iter().filter_map(|sale| {
            self.state.snapshots.read(sale, |Snapshot { roster, .. }| {
                let buyers = commands.iter().flat_map(Command::buyers).filter(|(of_sale, _)| *of_sale == sale);
                let numbers = buyers.filter_map(|(_, buyer)| roster.number_of(buyer));
                let changes = Some(roster.changes()).filter(|changes| *changes > 0)?;
                Some((sale.clone(), KnownEntries { changes, numbers: numbers.collect() }))
            })?
        });
        known.collect()
    }
}

fn unbarred(admitted: Admitted) -> Claim {
    assert!(admitted.barred().is_none(), "a barred claim may only replay");
    admitted.into_claim()
}

fn spans_sales(commands: &[Command]) -> bool {
    commands.windows(2).any(|pair| pair[0].sales().next() != pair[1].sales().next())
}

fn lane_of(sale: &SaleId, lanes: usize) -> usize {
    foldhash::fast::FixedState::default().hash_one(sale) as usize % lanes
}
