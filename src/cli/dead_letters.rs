//! `doorbuster dead-letters`.

use clap::{Args, Subcommand};

use super::{Server, print, print_json};
use crate::http::DeadLetter;

#[derive(Args)]
pub(super) struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the oldest 1,000, and leave them where they are
    List(Server),
    /// Queue the oldest 1,000 again
    Replay(Server),
}

pub(super) async fn run(options: Options) -> anyhow::Result<()> {
    match options.action {
        Action::List(server) => {
            let letters = server.client()?.dead_letters().await?;
            if server.json {
                return print_json(&letters);
            }
            letters.iter().map(describe).try_for_each(print)?;
            Ok(print(format_args!("Dead letters: {}", letters.len()))?)
        }
        Action::Replay(server) => {
            let done = server.client()?.replay_dead_letters().await?;
            if server.json { print_json(&done) } else { Ok(print(format_args!("Queued again: {}", done.replayed))?) }
        }
    }
}

fn describe(letter: &DeadLetter) -> String {
    match letter {
        DeadLetter::Claim { id, sale, buyer, deadline, .. } => {
            format!("claim {id} in sale {sale} by buyer {:?}, due by {deadline}", buyer.as_str())
        }
        DeadLetter::Unreadable { bytes, excerpt } => format!("unreadable message of {bytes} bytes: {excerpt}"),
    }
}
