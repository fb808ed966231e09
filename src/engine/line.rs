//! Joining a line, seeing one's place in it from memory, and moving it on.

use doorbuster_core::{
    BuyerId, Command, Done, EntryStatus, LineCommand, Moment, Note, Place, PlaceStatus, Refusal, SaleId, Wish,
};
use futures_util::future::join_all;

use super::{Engine, Failure};
use crate::guard::{ChallengeAnswer, Origin, admit_entrant};

/// A signed-in buyer's request for a place.
#[derive(Clone, Debug)]
pub struct Entrant {
    pub sale: SaleId,
    pub buyer: BuyerId,
    pub wish: Wish,
    pub origin: Origin,
    pub answer: Option<ChallengeAnswer>,
}

impl Engine {
    /// A buyer who is in line gets their place, with no write, however often and from however many tabs they ask.
    pub async fn join_line(&self, entrant: Entrant) -> Result<Place, Failure> {
        let Entrant { sale, buyer, wish, origin, answer } = entrant;
        let seems_in_line = self.state.snapshots.read(&sale, |snapshot| snapshot.roster.status_of(&buyer)).flatten();
        if self.may_be_behind() && seems_in_line.is_some_and(EntryStatus::is_in_line) {
            // They may just have left on another node, and would be shown a place that they no longer have.
            self.follower.catch_up(&sale).await?;
        }
        let admitted = self.screen(&sale, &buyer, &origin, |screen, snapshot| {
            if snapshot.roster.status_of(&buyer).is_some_and(EntryStatus::bars_new_entry) {
                return Ok(None);
            }
            let claim = self.new_claim(sale.clone(), buyer.clone(), wish.clone(), None, screen.now);
            Ok(Some((admit_entrant(claim, screen)?, screen.sale.rules.challenge.is_some())))
        });
        if let Some((admitted, is_challenged)) = admitted.await? {
            if is_challenged {
                self.pass_challenge(&sale, &buyer, answer.as_ref()).await?;
            }
            self.writer.join(admitted)?.await?;
        }
        let place = self.place_in_line(&sale, &buyer, self.now()).await?;
        if wish.sku.is_some_and(|sku| sku != place.sku) {
            return Err(
                Refusal::AlreadyExists("a place in line for another item, which the buyer must leave first,").into()
            );
        }
        Ok(place)
    }

    /// Only one who is out of the line waits for a poll, which all such share: they may just have joined on another node.
    pub async fn place_in_line(&self, sale: &SaleId, buyer: &BuyerId, now: Moment) -> Result<Place, Refusal> {
        let find = || {
            let found = self.state.snapshots.read(sale, |snapshot| {
                snapshot.sale.rules.line.as_ref().ok_or(Refusal::NotFound("line"))?;
                snapshot.roster.place_of(buyer, &snapshot.sale, now).ok_or_else(|| match snapshot.is_behind_line() {
                    true if snapshot.sale.has_ended(now) => Refusal::Ended,
                    true => Refusal::Busy,
                    false => Refusal::NotFound("place in line"),
                })
            });
            found.unwrap_or(Err(Refusal::NotFound("sale")))
        };
        match find() {
            Err(_) | Ok(Place { status: PlaceStatus::Used | PlaceStatus::Lapsed | PlaceStatus::Left, .. })
                if self.may_be_behind() =>
            {
                Box::pin(self.follower.catch_up(sale)).await.and_then(|()| find())
            }
            found => found,
        }
    }

    /// Leaving again changes nothing.
    pub async fn leave_line(&self, sale: &SaleId, buyer: &BuyerId) -> Result<Place, Failure> {
        self.place_in_line(sale, buyer, self.now()).await?;
        self.writer.command(Command::Line(sale.clone(), LineCommand::Leave(buyer.clone())))?.await?;
        Ok(self.place_in_line(sale, buyer, self.now()).await?)
    }

    /// Gives how many entries it struck.
    pub async fn strike(&self, sale: SaleId, buyers: Vec<BuyerId>, reason: Note) -> Result<usize, Failure> {
        changed_entries(&self.writer.command(Command::Line(sale, LineCommand::Strike(buyers, reason)))?.await?)
    }

    /// Makes the draws that are due, ends the turns that are over and gives new ones. Says whether any entry changed.
    pub async fn advance_lines(&self) -> bool {
        let (snapshots, now) = (&self.state.snapshots, self.now());
        let steps = snapshots.with_lines().into_iter().filter_map(|sale| {
            let step = snapshots.read(&sale, |snapshot| snapshot.roster.next_step(&snapshot.sale, now))??;
            self.writer.command(Command::Line(sale, step)).ok()
        });
        let answers = join_all(steps.collect::<Vec<_>>()).await;
        answers.iter().flatten().any(|done| changed_entries(done).is_ok_and(|count| count > 0))
    }
}

fn changed_entries(done: &Done) -> Result<usize, Failure> {
    if let Done::Entries(entries) = done { Ok(entries.len()) } else { Err(Failure::Internal) }
}
