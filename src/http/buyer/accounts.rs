//! Getting into a built-in account: registering, signing in, and resetting a password.

use axum::{Json, http::StatusCode};
use doorbuster_core::{Email, Language};
use doorbuster_ledger::Account;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    accounts::{Password, SignedIn},
    http::{Routes, State, auth::Client, input::SmallJson, problem::Problem},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct NewAccount {
    pub email: Email,
    /// 8 to 256 characters.
    pub password: Password,
    #[serde(default)]
    pub language: Language,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Verification {
    /// From the mail.
    code: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Credentials {
    email: Email,
    password: Password,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ForgottenPassword {
    email: Email,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PasswordReset {
    /// From the mail.
    code: String,
    password: Password,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(register))
        .routes(routes!(verify_email))
        .routes(routes!(sign_in))
        .routes(routes!(forgot_password))
        .routes(routes!(reset_password))
}

/// Register, where registration is open
///
/// The account is made when the mailed code comes back. Registering again sends another. The answer is the same if
/// the address has an account, whose owner is then told by mail.
#[utoipa::path(
    post, path = "/v1/accounts", tag = "accounts", request_body = NewAccount,
    responses((status = NO_CONTENT, description = "Look for the mail")),
)]
async fn register(
    Client(from): Client,
    api: State,
    SmallJson(new): SmallJson<NewAccount>,
) -> Result<StatusCode, Problem> {
    api.accounts.register(from, new.email, new.password, new.language).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Finish registering
#[utoipa::path(
    post, path = "/v1/accounts/verify", tag = "accounts", request_body = Verification,
    responses((status = OK, description = "The account, which can now sign in", body = Account)),
)]
async fn verify_email(
    Client(from): Client,
    api: State,
    SmallJson(sent): SmallJson<Verification>,
) -> Result<Json<Account>, Problem> {
    Ok(Json(api.accounts.verify(from, &sent.code).await?))
}

/// Sign in
#[utoipa::path(
    post, path = "/v1/accounts/sign-in", tag = "accounts", request_body = Credentials,
    responses((status = OK, description = "A buyer's token", body = SignedIn)),
)]
async fn sign_in(
    Client(from): Client,
    api: State,
    SmallJson(sent): SmallJson<Credentials>,
) -> Result<Json<SignedIn>, Problem> {
    Ok(Json(api.accounts.sign_in(from, sent.email, sent.password).await?))
}

/// Ask for a code with which to reset a password
///
/// The answer is the same if the address has no account.
#[utoipa::path(
    post, path = "/v1/accounts/forgot-password", tag = "accounts", request_body = ForgottenPassword,
    responses((status = NO_CONTENT, description = "Look for the mail")),
)]
async fn forgot_password(
    Client(from): Client,
    api: State,
    SmallJson(sent): SmallJson<ForgottenPassword>,
) -> Result<StatusCode, Problem> {
    api.accounts.ask_for_reset(from, sent.email).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Reset a password, and end every sign-in
#[utoipa::path(
    post, path = "/v1/accounts/reset-password", tag = "accounts", request_body = PasswordReset,
    responses((status = OK, description = "A new sign-in", body = SignedIn)),
)]
async fn reset_password(
    Client(from): Client,
    api: State,
    SmallJson(reset): SmallJson<PasswordReset>,
) -> Result<Json<SignedIn>, Problem> {
    Ok(Json(api.accounts.reset_password(from, &reset.code, reset.password).await?))
}
