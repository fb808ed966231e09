//! The stacks that stand on real servers.

use super::Stack;
use crate::servers::{Database, RabbitMq, Redis, SqlKind};

impl Stack {
    pub async fn postgres() -> Self {
        Self::on(Database::fresh(SqlKind::Postgres).await)
    }

    pub async fn mysql() -> Self {
        Self::on(Database::fresh(SqlKind::MySql).await)
    }

    pub async fn embedded_redis_rabbitmq() -> Self {
        Self::embedded().await.and_redis().await.and_rabbitmq().await
    }

    pub async fn postgres_redis_rabbitmq() -> Self {
        Self::postgres_redis().await.and_rabbitmq().await
    }

    pub async fn mysql_redis_rabbitmq() -> Self {
        Self::mysql().await.and_redis().await.and_rabbitmq().await
    }

    pub async fn postgres_redis() -> Self {
        Self::postgres().await.and_redis().await
    }

    pub async fn postgres_rabbitmq() -> Self {
        Self::postgres().await.and_rabbitmq().await
    }

    pub fn on(database: Database) -> Self {
        let mut stack = Self::with_flags(vec![format!("--ledger={}", database.url())]);
        stack.database = Some(database);
        stack
    }

    pub async fn and_redis(self) -> Self {
        self.and_flag(format!("--redis={}", Redis::shared().await.url()))
    }

    pub async fn and_rabbitmq(self) -> Self {
        self.and_flag(format!("--amqp={}", RabbitMq::shared().await.url()))
    }

    pub fn and_flag(mut self, flag: String) -> Self {
        self.flags.push(flag);
        self
    }
}
