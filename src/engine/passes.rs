//! Sets challenges, uses each up once across all nodes, and gives out hidden buy addresses.

use std::{num::NonZero, time::Duration};

use doorbuster_core::{BuyerId, Moment, Phase, Refusal, SaleId};
use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};

use super::{Engine, Failure, ids::least_at};
use crate::{
    guard::{CHALLENGE_LIFE, Challenge, ChallengeAnswer, ChallengeKind, Examiner, Origin},
    inbox::Inbox,
};

const BATCH_SIZE_MAX: usize = 2048;
const WAITING_MAX: usize = 8 * BATCH_SIZE_MAX;
const SETTING_WAIT_MAX: Duration = Duration::from_millis(500);
/// A spent challenge is remembered this long past its end, for a node whose clock is behind.
const CLOCK_ERROR_MAX_MS: i64 = 600_000;

pub(super) struct Challenges {
    /// Half the cores, so that a crowd that fetches pictures cannot stop the sale.
    setting: Semaphore,
    spending: Inbox<(i64, oneshot::Sender<bool>)>,
}

impl Default for Challenges {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { setting: Semaphore::new(cores.div_ceil(2)), spending: Inbox::new(WAITING_MAX) }
    }
}

impl Engine {
    /// There is none before it could be used, so that nobody solves one ahead of the start.
    pub async fn set_challenge(
        &self,
        sale: &SaleId,
        buyer: &BuyerId,
        origin: &Origin,
        kind: ChallengeKind,
    ) -> Result<Challenge, Failure> {
        let work = self.screen(sale, buyer, origin, |screen, _| {
            let rule =
                screen.sale.rules.challenge.as_ref().ok_or(Refusal::NotFound("challenge: the sale sets none"))?;
            if screen.sale.check_line_open(screen.now).is_err() {
                check_buyable(screen.sale, screen.now)?;
            }
            screen.check_buyer().map(|()| rule.work)
        });
        let (work, examiner) = (work.await?, self.examiner(sale, buyer));
        let _turn = timeout(SETTING_WAIT_MAX, self.challenges.setting.acquire()).await.map_err(|_| Refusal::Busy)?;
        let now = self.now();
        let id = self.ids.next(now).0;
        tokio::task::spawn_blocking(move || examiner.set(kind, work, id, now)).await.map_err(|_| Failure::Internal)
    }

    /// Gives the last part of the buyer's own buy address, and when it ends.
    pub async fn issue_pass(
        &self,
        sale: &SaleId,
        buyer: &BuyerId,
        origin: &Origin,
        answer: Option<&ChallengeAnswer>,
    ) -> Result<(String, Moment), Failure> {
        let issued = self.screen(sale, buyer, origin, |screen, snapshot| {
            check_buyable(screen.sale, screen.now)?;
            screen.check_buyer()?;
            if snapshot.roster.turn_of(buyer).is_none() {
                screen.check_admission()?;
            }
            Ok((screen.issue_pass(), screen.sale.rules.challenge.is_some()))
        });
        let (pass, is_challenged) = issued.await?;
        if is_challenged {
            self.pass_challenge(sale, buyer, answer).await?;
        }
        Ok(pass)
    }

    /// A wrong answer uses the challenge up too, or one picture could be tried with every result.
    pub(super) async fn pass_challenge(
        &self,
        sale: &SaleId,
        buyer: &BuyerId,
        answer: Option<&ChallengeAnswer>,
    ) -> Result<(), Refusal> {
        let answer =
            answer.ok_or(Refusal::ChallengeFailed("the sale sets a challenge: fetch one, and send its answer"))?;
        let (marked, (reply, is_first)) = (self.examiner(sale, buyer).mark(answer, self.now())?, oneshot::channel());
        self.challenges.spending.offer((marked.id, reply))?;
        match (is_first.await.map_err(|_| Refusal::Busy)?, marked.is_right) {
            (false, _) => Err(Refusal::ChallengeFailed("this challenge has been answered: fetch another")),
            (true, false) => Err(Refusal::ChallengeFailed("the answer is wrong: fetch another challenge")),
            (true, true) => Ok(()),
        }
    }

    pub(super) async fn spend_challenges(&self) {
        loop {
            let (ids, replies): (Vec<_>, Vec<_>) =
                self.challenges.spending.next_batch(BATCH_SIZE_MAX).await.into_iter().unzip();
            let long_ago = self.now().millis() - CHALLENGE_LIFE.as_millis() as i64 - CLOCK_ERROR_MAX_MS;
            let are_first = self.ledger().spend_challenges(ids, least_at(Moment::from_millis(long_ago))).await;
            for (reply, is_first) in replies.into_iter().zip(are_first.unwrap_or_default()) {
                let _ = reply.send(is_first);
            }
        }
    }

    fn examiner(&self, sale: &SaleId, buyer: &BuyerId) -> Examiner {
        Examiner { seals: self.seals.clone(), sale: sale.clone(), buyer: buyer.clone() }
    }
}

fn check_buyable(sale: &doorbuster_core::Sale, now: Moment) -> Result<(), Refusal> {
    sale.check_open(now)?;
    if sale.phase(now) == Phase::SoldOut { Err(Refusal::SoldOut) } else { Ok(()) }
}
