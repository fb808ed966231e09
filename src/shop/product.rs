//! A product, and the rules for its fields.

use doorbuster_core::{Currency, Money, Refusal, Sku, present};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ImageAddress;
use crate::engine::Failure;

const IMAGES_MAX: usize = 12;

pub(super) const NAME: TextRule = TextRule { field: "name", bytes_max: 600, has_lines: false };
pub(super) const TITLE: TextRule = TextRule { field: "title", bytes_max: 600, has_lines: false };
pub(super) const DESCRIPTION: TextRule = TextRule { field: "description", bytes_max: 8000, has_lines: true };
pub(super) const CATEGORY: TextRule = TextRule { field: "category", bytes_max: 200, has_lines: false };

/// Something that the shop describes. A sale's item with the same SKU shows it.
// It is stored as it is served, so this shape is part of the ledger's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Product {
    pub sku: Sku,
    pub name: String,
    /// A line that goes under the name.
    pub title: Option<String>,
    /// Plain text.
    pub description: Option<String>,
    pub category: Option<String>,
    /// The list price. A buyer pays the item's price in a sale.
    pub price: Money,
    pub currency: Currency,
    /// At most 12, each from `POST /v1/admin/images`.
    #[serde(default)]
    pub images: Vec<ImageAddress>,
}

/// Changes to a product. What is left out stays as it is, and `null` clears a text.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProductEdit {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    title: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    description: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    category: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    price: Option<Money>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    currency: Option<Currency>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    images: Option<Vec<ImageAddress>>,
}

pub(super) struct TextRule {
    field: &'static str,
    bytes_max: usize,
    has_lines: bool,
}

impl TextRule {
    /// Puts the text as a spreadsheet would give it back.
    pub fn apply(&self, text: &str) -> Result<String, String> {
        let text = text.trim().replace("\r\n", "\n");
        let text = if self.has_lines { text.replace('\r', "\n") } else { text.replace(['\r', '\n', '\t'], " ") };
        if text.len() > self.bytes_max {
            return Err(format!("is longer than the limit of {} bytes", self.bytes_max));
        }
        if text.contains(|letter: char| letter.is_control() && !['\n', '\t'].contains(&letter)) {
            return Err("must have no control characters".to_owned());
        }
        Ok(text)
    }

    fn check(&self, text: Option<&str>) -> Result<Option<String>, Refusal> {
        let text = self.apply(text.unwrap_or_default()).map_err(|reason| Refusal::invalid(self.field, reason))?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }
}

pub(super) fn check_image_count(images: &[ImageAddress]) -> Result<(), String> {
    if images.len() > IMAGES_MAX { Err(format!("a product has at most {IMAGES_MAX} images")) } else { Ok(()) }
}

impl Product {
    pub(super) fn checked(self) -> Result<Self, Refusal> {
        if self.sku.as_str().trim() != self.sku.as_str() {
            return Err(Refusal::invalid("sku", "must not start or end with a space"));
        }
        check_image_count(&self.images).map_err(|reason| Refusal::invalid("images", reason))?;
        Ok(Self {
            name: NAME.check(Some(&self.name))?.ok_or(Refusal::invalid("name", "must not be empty"))?,
            title: TITLE.check(self.title.as_deref())?,
            description: DESCRIPTION.check(self.description.as_deref())?,
            category: CATEGORY.check(self.category.as_deref())?,
            ..self
        })
    }

    pub(super) fn edited(self, edit: ProductEdit) -> Self {
        Self {
            sku: self.sku,
            name: edit.name.unwrap_or(self.name),
            title: edit.title.unwrap_or(self.title),
            description: edit.description.unwrap_or(self.description),
            category: edit.category.unwrap_or(self.category),
            price: edit.price.unwrap_or(self.price),
            currency: edit.currency.unwrap_or(self.currency),
            images: edit.images.unwrap_or(self.images),
        }
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a product is JSON")
    }

    pub(super) fn from_stored(json: &str) -> Result<Self, Failure> {
        serde_json::from_str(json).map_err(|error| {
            tracing::error!(%error, "the ledger holds a damaged product");
            Failure::Internal
        })
    }
}
