//! Recognises operators' keys from memory, and issues and revokes them.

use std::{collections::HashMap, sync::Arc};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use doorbuster_core::{KeyName, Refusal};
use doorbuster_ledger::{Fault, OperatorKey, Scope, Topic};
use parking_lot::RwLock;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::engine::{Engine, Failure};

/// Lets a scanner find a key that has leaked.
pub(super) const KEY_PREFIX: &str = "dbk_";
/// What the log calls the key from the settings.
const ADMIN: &str = "admin";

#[derive(Clone, Debug)]
pub struct Keyholder {
    pub name: KeyName,
    pub scope: Scope,
}

pub struct OperatorKeys {
    engine: Arc<Engine>,
    admin_digest: String,
    by_digest: RwLock<HashMap<String, Keyholder>>,
    /// Held from reading to storing, so that an older reading cannot replace a newer one.
    refreshing: Mutex<()>,
}

impl OperatorKeys {
    pub async fn load(engine: Arc<Engine>, admin_key: &SecretString) -> Result<Self, Fault> {
        let admin_digest = digest_of(admin_key.expose_secret().as_bytes());
        let keys = Self { engine, admin_digest, by_digest: RwLock::default(), refreshing: Mutex::default() };
        keys.refresh().await?;
        Ok(keys)
    }

    /// Runs until it is dropped.
    pub async fn keep_current(&self) {
        self.engine.follow(Topic::OperatorKeys, || self.refresh()).await;
    }

    pub fn check(&self, offered: &[u8]) -> Result<Keyholder, Refusal> {
        let holder = self.by_digest.read().get(&digest_of(offered)).cloned();
        holder.ok_or(Refusal::Unauthorized("this is not the admin key, nor an operator's key that is still valid"))
    }

    /// Gives the record, and the key itself, which is kept nowhere.
    pub async fn issue(&self, name: KeyName, scope: Scope) -> Result<(OperatorKey, String), Failure> {
        if name.as_str().eq_ignore_ascii_case(ADMIN) {
            return Err(Refusal::invalid("name", "is that of the admin key").into());
        }
        let secret = format!("{KEY_PREFIX}{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
        let digest = digest_of(secret.as_bytes());
        let key = OperatorKey { name, scope, created_at: self.engine.now(), revoked_at: None, digest };
        self.engine.ledger().add_operator_key(key.clone()).await??;
        self.catch_up().await;
        Ok((key, secret))
    }

    pub async fn revoke(&self, name: KeyName) -> Result<OperatorKey, Failure> {
        if name.as_str() == ADMIN {
            return Err(Refusal::invalid("name", "the admin key is a setting: change it there").into());
        }
        let key = self.engine.ledger().revoke_operator_key(name).await?.ok_or(Refusal::NotFound("key"))?;
        self.catch_up().await;
        Ok(key)
    }

    /// So that a change holds on this node before it is answered. If this fails, the topic brings it.
    async fn catch_up(&self) {
        let _ = self.refresh().await;
    }

    async fn refresh(&self) -> Result<(), Fault> {
        let _turn = self.refreshing.lock().await;
        let live = self.engine.ledger().live_operator_keys().await?;
        let admin = Keyholder { name: ADMIN.parse().expect("it is a name"), scope: Scope::Full };
        let issued = live.into_iter().map(|key| (key.digest, Keyholder { name: key.name, scope: key.scope }));
        *self.by_digest.write() = issued.chain([(self.admin_digest.clone(), admin)]).collect();
        Ok(())
    }
}

/// An issued key is too random to guess, so a fast digest is enough. Looking a key up by it shows neither its bytes
/// nor its length in the time taken.
fn digest_of(key: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, key))
}
