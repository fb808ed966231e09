//! Sets and marks challenges. Nothing is stored for one: it carries its own proof, which is good only for its buyer
//! and its sale.

use std::time::Duration;

use altcha::{CreateChallengeOptions, Payload, VerifySolutionOptions};
use base64::{Engine, engine::general_purpose::STANDARD};
use doorbuster_core::{BuyerId, ChallengeWork, Moment, Refusal, SaleId};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

use super::{Seals, captcha};

pub const CHALLENGE_LIFE: Duration = Duration::from_secs(180);
/// The server derives one key for each challenge, and the buyer very many.
const PBKDF2_ROUNDS: u32 = 1000;

const NOT_OURS: Refusal = Refusal::ChallengeFailed("this challenge was not set for this buyer and this sale");
const EXPIRED: Refusal = Refusal::ChallengeFailed("the challenge has expired: fetch another");

#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChallengeKind {
    #[default]
    Image,
    Altcha,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Challenge {
    /// A sum to work out.
    Image {
        id: String,
        /// A PNG picture of 240 by 80 pixels, as a `data:` address.
        image: String,
        expires_at: Moment,
    },
    /// A proof of work, as ALTCHA's widget and libraries take it.
    Altcha {
        #[schema(value_type = Object)]
        challenge: altcha::Challenge,
        expires_at: Moment,
    },
}

/// Either `id` and `answer`, for an image, or `altcha`.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ChallengeAnswer {
    id: Option<String>,
    /// The result of the sum, as it was typed.
    answer: Option<String>,
    /// ALTCHA's payload: the challenge and its solution as JSON, in base64.
    altcha: Option<String>,
}

/// An answer to a genuine challenge, which is used up whether or not it was right.
pub struct Marked {
    pub id: i64,
    pub is_right: bool,
}

/// Sets challenges for one buyer in one sale.
#[derive(Clone)]
pub struct Examiner {
    pub seals: Seals,
    pub sale: SaleId,
    pub buyer: BuyerId,
}

#[derive(Serialize, Deserialize)]
struct Sum {
    id: i64,
    end_ms: i64,
    /// The id again, sealed with the result: only the key's holder can test a guess against it.
    proof: String,
}

impl Examiner {
    /// `id` must be new. This takes a fraction of a millisecond, which is too long for an async thread in a rush.
    pub fn set(&self, kind: ChallengeKind, work: ChallengeWork, id: i64, now: Moment) -> Challenge {
        let (mut dice, expires_at) = (rand::rng(), now + CHALLENGE_LIFE);
        match kind {
            ChallengeKind::Image => {
                let (sum, result) = captcha::sum(&mut dice);
                let image = format!("data:image/png;base64,{}", STANDARD.encode(captcha::draw(&sum, &mut dice)));
                Challenge::Image { id: self.seal_sum(id, result, expires_at), image, expires_at }
            }
            ChallengeKind::Altcha => {
                let (secret, work) = (self.altcha_secrets().next(), work.get() as u32);
                let options = CreateChallengeOptions {
                    cost: PBKDF2_ROUNDS,
                    counter: Some(dice.random_range(work / 2..=work)),
                    data: Some([("id".to_owned(), id.to_string().into())].into()),
                    expires_at: Some(expires_at.millis() / 1000),
                    hmac_key_signature_secret: secret.clone(),
                    hmac_signature_secret: secret,
                    ..CreateChallengeOptions::default()
                };
                let challenge = altcha::create_challenge(options).expect("the options are valid");
                Challenge::Altcha { challenge, expires_at }
            }
        }
    }

    pub fn mark(&self, answer: &ChallengeAnswer, now: Moment) -> Result<Marked, Refusal> {
        let (marked, end_ms) = match answer {
            ChallengeAnswer { id: Some(id), answer: Some(typed), altcha: None } => self.mark_sum(id, typed),
            ChallengeAnswer { id: None, answer: None, altcha: Some(payload) } => self.mark_altcha(payload)?,
            _ => return Err(Refusal::invalid("challenge", "takes either `id` and `answer`, or `altcha`")),
        }
        .ok_or(NOT_OURS)?;
        if now.millis() < end_ms { Ok(marked) } else { Err(EXPIRED) }
    }

    fn seal_sum(&self, id: i64, result: u32, end: Moment) -> String {
        let proof = self.seals.seal_text(&["result", &result.to_string()], &id);
        self.seals.seal_text(&self.context("sum"), &Sum { id, end_ms: end.millis(), proof })
    }

    fn mark_sum(&self, sealed: &str, typed: &str) -> Option<(Marked, i64)> {
        let Sum { id, end_ms, proof } = self.seals.open_text(&self.context("sum"), sealed)?;
        // A Chinese keyboard types full-width digits.
        let result = typed.nfkc().collect::<String>().trim().parse::<u32>().ok();
        let proved = result.and_then(|result| self.seals.open_text(&["result", &result.to_string()], &proof));
        Some((Marked { id, is_right: proved == Some(id) }, end_ms))
    }

    fn mark_altcha(&self, payload: &str) -> Result<Option<(Marked, i64)>, Refusal> {
        let payload = STANDARD.decode(payload).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let Payload { challenge, solution } =
            payload.ok_or(Refusal::invalid("challenge.altcha", "must be ALTCHA's payload, in base64"))?;
        for secret in self.altcha_secrets() {
            let mut options = VerifySolutionOptions::new(&challenge, &solution, secret.clone());
            options.hmac_key_signature_secret = Some(secret);
            match altcha::verify_solution(options) {
                Ok(found) if found.expired => return Err(EXPIRED),
                Ok(found) if found.invalid_signature == Some(false) => {
                    let parameters = &challenge.parameters;
                    let id = parameters.data.as_ref().and_then(|data| data.get("id")?.as_str()?.parse().ok());
                    let mark = |(id, end): (i64, i64)| (Marked { id, is_right: found.verified }, end * 1000);
                    return Ok(id.zip(parameters.expires_at).map(mark));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn altcha_secrets(&self) -> impl Iterator<Item = String> {
        self.seals.secrets_for(self.context("altcha"))
    }

    fn context(&self, kind: &'static str) -> [&str; 3] {
        [kind, self.sale.as_str(), self.buyer.as_str()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Moment = Moment::from_millis(1_908_014_400_000);

    fn examiner(sale: &str, buyer: &str) -> Examiner {
        let seals = Seals::new(&"a-token-secret-of-thirty-two-bytes".into());
        Examiner { seals, sale: sale.parse().unwrap(), buyer: buyer.parse().unwrap() }
    }

    #[test]
    fn a_sum_is_right_as_people_type_it_and_only_for_its_buyer_sale_and_time() {
        let id = examiner("drop", "alice").seal_sum(7, 42, NOW + CHALLENGE_LIFE);
        let mark = |sale, buyer, typed: &str, now| {
            let answer = ChallengeAnswer { id: Some(id.clone()), answer: Some(typed.to_owned()), altcha: None };
            examiner(sale, buyer).mark(&answer, now).map(|marked| (marked.id, marked.is_right))
        };
        for (typed, is_right) in [("42", true), (" ４２\u{3000}", true), ("042", true), ("43", false), ("", false)] {
            assert_eq!(mark("drop", "alice", typed, NOW), Ok((7, is_right)), "{typed}");
        }
        assert_eq!(mark("drop", "bob", "42", NOW), Err(NOT_OURS));
        assert_eq!(mark("other", "alice", "42", NOW), Err(NOT_OURS));
        assert_eq!(mark("drop", "alice", "42", NOW + CHALLENGE_LIFE), Err(EXPIRED));
    }
}
