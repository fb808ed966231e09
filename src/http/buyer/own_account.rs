//! What a buyer who is signed in does with their own account.

use axum::{Json, http::StatusCode};
use doorbuster_core::Language;
use doorbuster_ledger::{Account, AccountChange};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    accounts::{Password, SignedIn},
    http::{
        Routes, State,
        auth::{AccountHolder, Client},
        input::SmallJson,
        problem::Problem,
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PasswordChange {
    current_password: Password,
    new_password: Password,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LanguageChange {
    language: Language,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(who_am_i))
        .routes(routes!(sign_out))
        .routes(routes!(sign_out_everywhere))
        .routes(routes!(change_password))
        .routes(routes!(change_language))
}

/// Who is signed in
#[utoipa::path(
    get, path = "/v1/account", tag = "accounts", security(("account" = [])),
    responses((status = OK, description = "The account", body = Account)),
)]
async fn who_am_i(AccountHolder(me): AccountHolder, api: State) -> Result<Json<Account>, Problem> {
    Ok(Json(api.accounts.account(me.account).await?))
}

/// End this sign-in
///
/// The token stops working on this node at once, and on the others within a second.
#[utoipa::path(
    post, path = "/v1/account/sign-out", tag = "accounts", security(("account" = [])),
    responses((status = NO_CONTENT, description = "Signed out")),
)]
async fn sign_out(AccountHolder(me): AccountHolder, api: State) -> Result<StatusCode, Problem> {
    api.accounts.sign_out(me, false).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// End every sign-in to this account
#[utoipa::path(
    post, path = "/v1/account/sign-out-everywhere", tag = "accounts", security(("account" = [])),
    responses((status = NO_CONTENT, description = "Signed out")),
)]
async fn sign_out_everywhere(AccountHolder(me): AccountHolder, api: State) -> Result<StatusCode, Problem> {
    api.accounts.sign_out(me, true).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Change the password, and end every sign-in
#[utoipa::path(
    post, path = "/v1/account/password", tag = "accounts", security(("account" = [])), request_body = PasswordChange,
    responses((status = OK, description = "A new sign-in", body = SignedIn)),
)]
async fn change_password(
    AccountHolder(me): AccountHolder,
    Client(from): Client,
    api: State,
    SmallJson(change): SmallJson<PasswordChange>,
) -> Result<Json<SignedIn>, Problem> {
    Ok(Json(api.accounts.change_password(from, me.account, change.current_password, change.new_password).await?))
}

/// Choose the language of the account's mails
#[utoipa::path(
    post, path = "/v1/account/language", tag = "accounts", security(("account" = [])), request_body = LanguageChange,
    responses((status = OK, description = "The account", body = Account)),
)]
async fn change_language(
    AccountHolder(me): AccountHolder,
    api: State,
    SmallJson(change): SmallJson<LanguageChange>,
) -> Result<Json<Account>, Problem> {
    Ok(Json(api.accounts.change(me.account, AccountChange::Language(change.language)).await?))
}
