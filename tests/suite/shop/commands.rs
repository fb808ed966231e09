//! `import`, `export` and `reindex`, against a running server.

use super::{imports::SALES, search::PRODUCTS};
use crate::binary::process::Folder;

#[tokio::test]
async fn files_go_in_and_out_by_the_command_line() {
    let folder = Folder::new();
    let server = folder.serve_with_own_secrets().await;
    let run = async |arguments: &[&str]| folder.run(&[arguments, &["--url", &server.url()]].concat()).await;
    folder.write("products.csv", PRODUCTS);
    folder.write("sales.csv", &SALES.replace("+08:00", ""));
    folder.write("bad.csv", "sku,name,price,currency\na,A,x,USD\nb,,1,USD\n");

    assert!(run(&["import", "products", "products.csv", "--preview"]).await.succeeded().contains("Would import 7"));
    assert!(run(&["import", "products", "products.csv"]).await.succeeded().contains("Imported 7: 7 created"));
    run(&["import", "products", "bad.csv"]).await.failed_saying("is not a number\nrow 3, column name: is empty");
    run(&["import", "sales", "sales.csv"]).await.failed_saying("no time zone");
    run(&["import", "sales", "sales.csv", "--time-zone", "-05:00"]).await.succeeded();

    run(&["export", "products", "all.xlsx"]).await.succeeded();
    assert!(run(&["import", "products", "all.xlsx"]).await.succeeded().contains("7 unchanged"));
    assert_eq!(run(&["export", "products", "--category", "手机"]).await.succeeded().lines().count(), 3);
    run(&["export", "orders", "none.csv", "--sale", "none"]).await.failed_saying("no such sale");
    assert!(!folder.join("none.csv").exists());
    assert_eq!(run(&["reindex"]).await.succeeded(), "Indexed 7 products.\n");
}
