//! Each server can ask for a password, with any characters in it.

use super::deployment::{Deployment, assert_sells, attempt};
use crate::servers::{Database, RabbitMq, Redis, ServerFolder, SqlKind, SqlServer};

const PASSWORD: &str = "hunter2@a:b/c?d#e%41,f&g+h=i$密码";

/// `url` has `PASSWORD` where the password goes.
async fn only_the_right_password_is_let_in(setting: &str, url: &str, complaint: &str) {
    let with = |password: &str| Deployment::new().with(setting, &url.replace("PASSWORD", password));
    let fully_encoded: String = PASSWORD.bytes().map(|byte| format!("%{byte:02X}")).collect();
    // These are the characters that the start-up message tells people to encode.
    let barely_encoded = PASSWORD.replace('%', "%25").replace('#', "%23").replace('/', "%2F").replace('?', "%3F");

    let finished = attempt(&mut with(&format!("not-{barely_encoded}")).serve()).await;
    finished.failed_saying(&format!("--{setting} "));
    finished.failed_saying(complaint);
    assert!(!finished.stderr.contains("hunter2"), "{finished:?}");

    with(&fully_encoded).start().await.get("/readyz").await.ok();
    let deployment = with(&barely_encoded).with("log-level", "trace");
    let node = deployment.start().await;
    assert_sells(&node).await;
    let log = node.process.log();
    assert_eq!(log.lines().find(|line| line.contains("hunter2")), None);
}

#[tokio::test]
async fn postgres_lets_in_only_the_right_password() {
    let rules = ServerFolder::new();
    let file = rules.write("pg_hba.conf", "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n");
    let database = SqlServer::start_with(SqlKind::Postgres, &[&format!("hba_file={file}")]).await.database().await;
    let name = &database.name;
    database.sql(&format!("CREATE USER shop PASSWORD '{PASSWORD}'; ALTER DATABASE {name} OWNER TO shop")).await;

    let url = database.url().replace("postgres@", "shop:PASSWORD@");
    only_the_right_password_is_let_in("ledger", &url, "password authentication failed").await;
}

/// Without TLS, MySQL 8 takes a password only under its RSA key.
#[tokio::test]
async fn mysql_lets_in_only_the_right_password() {
    let database = Database::fresh(SqlKind::MySql).await;
    let name = &database.name;
    database.sql(&format!("CREATE USER {name} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {name}.* TO {name}")).await;

    let url = database.url().replace("root@", &format!("{name}:PASSWORD@")) + "?ssl-mode=disabled";
    only_the_right_password_is_let_in("ledger", &url, "Access denied").await;
}

#[tokio::test]
async fn redis_lets_in_only_the_right_password() {
    let redis = Redis::start_with(&[&format!("requirepass '{PASSWORD}'")]).await;

    only_the_right_password_is_let_in("redis", &redis.url().replace("//", "//:PASSWORD@"), "WRONGPASS").await;
    attempt(&mut Deployment::new().with("redis", &redis.url()).serve()).await.failed_saying("wants a password");
}

#[tokio::test]
async fn redis_lets_in_a_user_who_may_touch_only_the_prefix() {
    let redis = Redis::start().await;
    let rules = ["ACL", "SETUSER", "shop", "on", &format!(">{PASSWORD}"), "~doorbuster:*", "+@all", "-@dangerous"];
    assert_eq!(redis.call(&rules).await, "OK");

    let url = redis.url().replace("//", "//shop:PASSWORD@") + "/3";
    only_the_right_password_is_let_in("redis", &url, "WRONGPASS").await;
}

#[tokio::test]
async fn rabbitmq_lets_in_only_the_right_password() {
    let settings = ["default_user = shop", "default_vhost = flash"];
    let broker = RabbitMq::start_with(&settings).await;
    broker.control(&["change_password", "shop", PASSWORD]).await;

    let url = format!("amqp://shop:PASSWORD@127.0.0.1:{}/flash", broker.port());
    only_the_right_password_is_let_in("amqp", &url, "ACCESS").await;
}
