//! Built-in accounts, as a case makes and uses them.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Buyer, Call, Operator, Site};

pub const PASSWORD: &str = "correct horse battery staple";

impl Site {
    /// One of the routes under `/v1/accounts`, which need no token.
    pub fn accounts(&self, route: &str, body: Value) -> Call {
        self.call(Method::POST, &format!("/v1/accounts{route}")).body(body)
    }

    pub fn sign_in(&self, email: &str, password: &str) -> Call {
        self.accounts("/sign-in", json!({"email": email, "password": password}))
    }

    pub async fn signed_in(&self, email: &str) -> Buyer {
        self.holder_of(&self.sign_in(email, PASSWORD).await.ok())
    }

    pub fn holder_of(&self, sign_in: &Value) -> Buyer {
        self.bearer_of(sign_in["token"].as_str().unwrap())
    }
}

impl Buyer {
    pub fn me(&self) -> Call {
        self.get("/v1/account")
    }
}

impl Operator {
    pub async fn create_account(&self, email: &str) -> Value {
        self.post("/v1/admin/accounts").body(json!({"email": email, "password": PASSWORD})).await.created()
    }
}
