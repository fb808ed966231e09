//! Several nodes on one server ledger, and how a node reaches its servers.

/// Makes each `async fn(SqlKind)` a test per kind of server, named `<kind>::<case>`.
macro_rules! on_both_databases {
    ($($case:ident),+ $(,)?) => {
        on_both_databases!(postgres Postgres: $($case),+);
        on_both_databases!(mysql MySql: $($case),+);
    };
    ($module:ident $kind:ident: $($case:ident),+) => {
        mod $module {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$case($crate::servers::SqlKind::$kind).await;
            }
        )+}
    };
}

mod audit;
mod bad_settings;
mod crowd;
mod deployment;
mod membership;
mod migrate_ledger;
mod passwords;
mod schema;
mod selling;
mod sold_out_load;
mod tls;
