//! Buyers' built-in accounts, as operators manage them.

use std::str::FromStr;

use axum::{Json, http::StatusCode};
use doorbuster_core::{AccountId, BadValue, Email, Refusal};
use doorbuster_ledger::{Account, AccountChange};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    accounts::Password,
    engine::Failure,
    http::{
        Api, Routes, State,
        auth::Operator,
        buyer::NewAccount,
        input::{Id, JsonBody, Named, Query},
        lists::{List, Paging},
        problem::Problem,
    },
};

type AccountAnswer = Result<Json<Account>, Problem>;

/// An order names its buyer by id, and a buyer who writes in by address.
enum Who {
    Id(AccountId),
    Email(Email),
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPassword {
    password: Password,
}

impl FromStr for Who {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        text.parse().map(Self::Id).or_else(|_| text.parse().map(Self::Email))
    }
}

impl Named for Who {
    const NOUN: &str = "account";
}

impl Who {
    async fn find(self, api: &Api) -> Result<Account, Failure> {
        match self {
            Self::Id(id) => api.accounts.account(id).await,
            Self::Email(email) => {
                Ok(api.engine.ledger().standing(email).await?.ok_or(Refusal::NotFound(Self::NOUN))?.account)
            }
        }
    }
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_account, list_accounts))
        .routes(routes!(get_account))
        .routes(routes!(disable_account))
        .routes(routes!(enable_account))
        .routes(routes!(set_password))
}

/// Create an account
///
/// It can sign in at once, since the operator vouches for the address. No mail is sent.
#[utoipa::path(
    post, path = "/v1/admin/accounts", tag = "operators", security(("operator" = [])), request_body = NewAccount,
    responses((status = CREATED, description = "The account", body = Account)),
)]
async fn create_account(
    _: Operator,
    api: State,
    JsonBody(new): JsonBody<NewAccount>,
) -> Result<(StatusCode, Json<Account>), Problem> {
    Ok((StatusCode::CREATED, Json(api.accounts.create(new.email, new.password, new.language).await?)))
}

/// The accounts, by address
#[utoipa::path(
    get, path = "/v1/admin/accounts", tag = "operators", security(("operator" = [])), params(Paging),
    responses((status = OK, description = "A page of accounts", body = List<Account>)),
)]
async fn list_accounts(_: Operator, api: State, Query(paging): Query<Paging>) -> Result<Json<List<Account>>, Problem> {
    Ok(Json(api.engine.ledger().accounts_after(paging.cursor()?, paging.limit()?).await?.into()))
}

/// An account
#[utoipa::path(
    get, path = "/v1/admin/accounts/{account}", tag = "operators", security(("operator" = [])),
    params(("account" = String, Path, description = "Its id or its e-mail address")),
    responses((status = OK, description = "The account", body = Account)),
)]
async fn get_account(_: Operator, api: State, Id(who): Id<Who>) -> AccountAnswer {
    Ok(Json(who.find(&api).await?))
}

/// Disable an account, and end its sign-ins
///
/// Its orders stay as they are.
#[utoipa::path(
    post, path = "/v1/admin/accounts/{account}/disable", tag = "operators", security(("operator" = [])),
    params(("account" = String, Path, description = "Its id or its e-mail address")),
    responses((status = OK, description = "The account", body = Account)),
)]
async fn disable_account(_: Operator, api: State, Id(who): Id<Who>) -> AccountAnswer {
    Ok(Json(api.accounts.change(who.find(&api).await?.id, AccountChange::Disable).await?))
}

/// Let a disabled account sign in again
#[utoipa::path(
    post, path = "/v1/admin/accounts/{account}/enable", tag = "operators", security(("operator" = [])),
    params(("account" = String, Path, description = "Its id or its e-mail address")),
    responses((status = OK, description = "The account", body = Account)),
)]
async fn enable_account(_: Operator, api: State, Id(who): Id<Who>) -> AccountAnswer {
    Ok(Json(api.accounts.change(who.find(&api).await?.id, AccountChange::Enable).await?))
}

/// Give an account a new password, and end its sign-ins
#[utoipa::path(
    post, path = "/v1/admin/accounts/{account}/password", tag = "operators", security(("operator" = [])),
    params(("account" = String, Path, description = "Its id or its e-mail address")), request_body = NewPassword,
    responses((status = OK, description = "The account", body = Account)),
)]
async fn set_password(
    _: Operator,
    api: State,
    Id(who): Id<Who>,
    JsonBody(new): JsonBody<NewPassword>,
) -> AccountAnswer {
    Ok(Json(api.accounts.set_password(who.find(&api).await?.id, new.password).await?))
}
