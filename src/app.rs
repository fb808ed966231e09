//! Wires a node together from its settings.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, anyhow, ensure};
use doorbuster_core::Clock;
use doorbuster_ledger::{Ledger, Member, Server};
use futures_util::{FutureExt, future::OptionFuture};
use secrecy::{ExposeSecret, SecretString};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    accounts::{Accounts, Letters, OperatorKeys, OperatorLog},
    backends::{RabbitMq, RedisGate, SearchServer},
    config::{GuardSettings, Role, Settings},
    data_dir::{DataDir, DataDirLock, Secret, TOKEN_SECRET_BYTES_MIN},
    engine::{Engine, Parts},
    guard::{Proxies, RateLimits, Seals, TokenSecrets, Tokens, fingerprint},
    http::{self, Api, Cors},
    jobs::{self, Jwks, Mailer, Membership},
    payments::{self, Payments},
    shop::{Carts, Catalog, sheet::Turns},
    webhooks::Webhooks,
};

/// A node that is ready to serve.
pub struct App {
    api: Arc<Api>,
    listener: TcpListener,
    settings: Settings,
    gate: Option<Arc<RedisGate>>,
    broker: Option<Arc<RabbitMq>>,
    jwks: Option<Jwks>,
    mailer: Option<Mailer>,
    membership: Option<Membership>,
    _lock: Option<DataDirLock>,
}

/// The ledger, and the secrets that go with it.
struct Store {
    ledger: Ledger,
    admin_key: SecretString,
    token_secret: SecretString,
    lock: Option<DataDirLock>,
}

impl App {
    /// Fails unless every configured server is reached and is fit for its job.
    pub async fn start(settings: Settings, clock: Arc<dyn Clock>) -> anyhow::Result<Self> {
        let mail = settings.accounts.mail(settings.public_url.as_ref()).await?;
        let Store { ledger, admin_key, token_secret, lock } = Store::open(&settings, &clock).await?;
        if let Some(setting) = ledger.unflushed_by().await? {
            tracing::warn!(setting, "the database confirms commits before they are on disk: a crash can lose orders");
        }
        let other = settings.secrets.other_token_secret.clone();
        let is_long = other.as_ref().is_none_or(|other| other.expose_secret().len() >= TOKEN_SECRET_BYTES_MIN);
        ensure!(is_long, "other_token_secret must have at least {TOKEN_SECRET_BYTES_MIN} bytes");
        let secrets = TokenSecrets { current: token_secret, other };
        let (tokens, jwks) = tokens(&settings.guards, &secrets).await?;
        let ledger_id = ledger.identity(format!("{:012x}", rand::random::<u64>() >> 16)).await?;
        // With the ledger's id in every name, two deployments can share a server even under one prefix.
        let namespace = format!("{}:{ledger_id}", settings.prefix);
        let mut gate = None;
        if let Some(urls) = &settings.redis {
            let connect = async |urls: Vec<_>| RedisGate::connect(&urls, &namespace, settings.redis_timeout_ms).await;
            gate = Some(Arc::new(urls.connect("redis", connect).await?));
        }
        let mut broker = None;
        if let Some(urls) = &settings.amqp {
            let connect = async |urls: Vec<_>| RabbitMq::connect(&urls, &namespace, settings.amqp_timeout_ms).await;
            broker = Some(Arc::new(urls.connect("amqp", connect).await?));
        }
        let publishes_events = broker.is_some() && settings.amqp_events;
        if publishes_events {
            ledger.feed_cursor(jobs::EXCHANGE_CURSOR).await?;
        }
        let mut search_server = None;
        if let Some(urls) = &settings.search.urls {
            let new = async |urls| SearchServer::new(urls, &namespace, settings.search.search_timeout_ms);
            search_server = Some(urls.connect("search", new).await?);
        }
        let listener = http::bind(settings.listen).with_context(|| format!("cannot listen on {}", settings.listen))?;

        let mut membership = None;
        if ledger.is_shared() {
            let member = Member {
                holder: rand::random(),
                can_run_jobs: settings.role != Role::Api,
                admin_key_print: fingerprint(&admin_key, &ledger_id),
                token_secret_print: secrets
                    .all()
                    .map(|secret| fingerprint(secret, &ledger_id))
                    .collect::<Vec<_>>()
                    .join(" "),
            };
            membership = Some(Membership::join(&ledger, member).await?);
        }
        let seals = Seals::new(&secrets);
        let providers =
            payments::connect(&settings.payments, settings.public_url.as_ref(), seals.clone(), clock.now()).await?;
        let rate_limits = RateLimits::new(settings.guards.rates(), &seals, gate.is_some());
        let parts = Parts {
            ledger,
            gate: gate.clone().map(|gate| gate as _),
            broker: broker.clone().map(|broker| broker as _),
            clock,
            entropy: rand::random,
            seals: seals.clone(),
            node: membership.as_ref().map(Membership::node).unwrap_or_default(),
            limits: settings.limits(),
        };
        let engine = Engine::start(parts).await?;
        let mut mailer = None;
        if let Some((smtp, public_url)) = mail {
            mailer = Some(Mailer::start(smtp, Letters { public_url, seals: seals.clone() }, &engine).await?);
        }
        let api = Api {
            engine: engine.clone(),
            tokens,
            rate_limits,
            proxies: Proxies::new(&settings.guards.trusted_proxies),
            cors: Cors::new(&settings.guards.cors_origins),
            accounts: Accounts::load(engine.clone(), seals.clone(), settings.accounts.policy()).await?,
            operator_keys: OperatorKeys::load(engine.clone(), &admin_key).await?,
            operator_log: OperatorLog::new(engine.clone()),
            webhooks: Webhooks::new(engine.clone(), settings.webhooks.policy()),
            payments: Payments::new(engine.clone(), providers.gateways, settings.payments.is_demo),
            sandbox: providers.sandbox,
            catalog: Catalog::new(engine.clone(), gate.clone(), search_server)?,
            sheet_turns: Turns::default(),
            publishes_events,
            carts: Carts::new(engine.clone()),
            serves_api: settings.role != Role::Worker,
            closing: CancellationToken::new(),
        };
        Ok(Self { api: Arc::new(api), listener, settings, gate, broker, jwks, mailer, membership, _lock: lock })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn api(&self) -> &Arc<Api> {
        &self.api
    }

    /// Serves until `stop` is ready, then answers the requests in hand and closes the ledger.
    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let engine = self.api.engine.clone();
        let ends = |part: &str| anyhow!("{part} stopped");
        let mut background = JoinSet::new();
        background.spawn(engine.clone().run().map(move |()| ends("the engine")));
        let (api, membership, is_worker) = (self.api.clone(), self.membership.clone(), self.settings.role != Role::Api);
        let broker = self.broker.clone();
        background.spawn(async move {
            let leased = || leased_jobs(&api, self.mailer.as_ref(), broker.as_deref());
            jobs::run_with(api.engine.clone(), membership, is_worker, leased).await.into()
        });
        let api = self.api.clone();
        background.spawn(async move {
            tokio::join!(api.operator_keys.keep_current(), api.operator_log.run(), api.accounts.keep_current());
            ends("keeping keys, sign-outs and the operators' log")
        });
        let api = self.api.clone();
        background.spawn(async move { api.catalog.run(api.serves_api).await }.map(move |()| ends("the catalog")));
        let api = self.api.clone();
        background.spawn(async move { api.carts.run().await }.map(move |()| ends("keeping carts")));
        if let Some(gate) = self.gate {
            let api = self.api.clone();
            background.spawn(async move {
                tokio::join!(gate.keep_connected(), jobs::share_rates(&api.rate_limits, &gate, &api.engine));
                ends("the link to Redis")
            });
        }
        if let Some(jwks) = self.jwks {
            let api = self.api.clone();
            background.spawn(async move { jwks.keep_current(&api.tokens).await }.map(move |()| ends("fetching keys")));
        }
        if let Some(broker) = self.broker {
            background.spawn(async move { broker.keep_connected().await }.map(move |()| ends("the link to RabbitMQ")));
        }
        tokio::select! {
            () = http::serve(self.listener, self.api.clone(), self.settings.idle_timeout_seconds, stop) => {}
            // A node without its writer must not go on looking healthy.
            Some(stopped) = background.join_next() => return Err(stopped?),
        }
        self.api.operator_log.flush().await;
        background.shutdown().await;
        if let Some(membership) = self.membership {
            membership.leave(engine.ledger()).await;
        }
        Ok(())
    }
}

/// Those that need more than the engine.
async fn leased_jobs(api: &Api, mailer: Option<&Mailer>, broker: Option<&RabbitMq>) {
    let mail = OptionFuture::from(mailer.map(|mailer| mailer.run(&api.engine)));
    let broker = broker.filter(|_| api.publishes_events);
    let publish = OptionFuture::from(broker.map(|broker| jobs::publish_events(&api.engine, broker)));
    tokio::join!(
        api.webhooks.deliver(),
        mail,
        publish,
        jobs::watch_providers(&api.payments),
        api.engine.keep_list_imports(),
        api.catalog.feed_search_server()
    );
}

async fn tokens(settings: &GuardSettings, secrets: &TokenSecrets) -> anyhow::Result<(Tokens, Option<Jwks>)> {
    let expected = settings.claims.expected();
    let Some(url) = settings.jwks_url.clone() else { return Ok((Tokens::new(secrets, expected), None)) };
    ensure!(
        expected.issuer.is_some() && expected.audience.is_some(),
        "--jwks-url needs --token-issuer and --token-audience, or a token that was issued for another site would pass"
    );
    let tokens = Tokens::new(secrets, expected);
    let jwks = Jwks::start(url, &tokens).await.context("--jwks-url (DOORBUSTER_JWKS_URL)")?;
    Ok((tokens, Some(jwks)))
}

impl Store {
    async fn open(settings: &Settings, clock: &Arc<dyn Clock>) -> anyhow::Result<Self> {
        let folder = DataDir::at(&settings.data.data_dir);
        let Some(urls) = &settings.ledger.urls else {
            ensure!(
                settings.role == Role::All,
                "--role api and --role worker need --ledger: an embedded ledger has one node"
            );
            let lock = folder.lock()?;
            return Ok(Self {
                admin_key: folder.secret_or_new(Secret::AdminKey, &settings.secrets)?,
                token_secret: folder.secret_or_new(Secret::TokenSecret, &settings.secrets)?,
                ledger: folder.open_ledger(&lock, clock).await?,
                lock: Some(lock),
            });
        };
        Ok(Self {
            ledger: urls.connect("ledger", async |urls| Ok(Ledger::open(Arc::new(Server::new(&urls)?)).await?)).await?,
            admin_key: folder.shared_secret(Secret::AdminKey, &settings.secrets)?,
            token_secret: folder.shared_secret(Secret::TokenSecret, &settings.secrets)?,
            lock: None,
        })
    }
}
