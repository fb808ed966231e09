//! Images: checked by decoding them, kept in the ledger, and named for their content.

use std::{io::Cursor, str::FromStr};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use bytes::Bytes;
use doorbuster_core::{BadValue, Refusal};
use doorbuster_ledger::Ledger;
use foldhash::HashSet;
use image::{ImageError, ImageFormat, ImageReader, Limits};
use moka::future::Cache;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa::ToSchema;

use super::off_thread;
use crate::engine::Failure;

pub const IMAGE_BYTES_MAX: usize = 4 << 20;
const SIDE_PIXELS_MAX: u32 = 8192;
const DECODED_BYTES_MAX: u64 = 128 << 20;
const CACHE_BYTES_MAX: u64 = 64 << 20;
const NAMES_PER_READ: usize = 1024;
const FOLDER: &str = "/v1/images/";
/// No SVG: it can hold scripts.
const FORMATS: [(ImageFormat, &str); 4] =
    [(ImageFormat::Png, "png"), (ImageFormat::Jpeg, "jpg"), (ImageFormat::WebP, "webp"), (ImageFormat::Gif, "gif")];

/// An image's path on this server: its SHA-256, and its kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[schema(value_type = String, pattern = "^/v1/images/[0-9a-f]{64}\\.(png|jpg|webp|gif)$")]
#[serde(try_from = "String")]
pub struct ImageAddress(String);

impl ImageAddress {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn media_type(&self) -> &'static str {
        format_of(self.name()).expect("an address has a known ending").to_mime_type()
    }

    fn name(&self) -> &str {
        &self.0[FOLDER.len()..]
    }
}

fn format_of(name: &str) -> Option<ImageFormat> {
    let (hash, ending) = name.split_once('.')?;
    let is_hash = hash.len() == 64 && hash.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    FORMATS.into_iter().find(|(_, known)| is_hash && *known == ending).map(|(format, _)| format)
}

impl FromStr for ImageAddress {
    type Err = BadValue;

    /// Takes the whole path, or its last part.
    fn from_str(text: &str) -> Result<Self, BadValue> {
        let name = text.strip_prefix(FOLDER).unwrap_or(text);
        format_of(name).ok_or(BadValue::new("must be an address that POST /v1/admin/images gave"))?;
        Ok(Self(format!("{FOLDER}{name}")))
    }
}

impl TryFrom<String> for ImageAddress {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}

pub struct Images {
    ledger: Ledger,
    cache: Cache<ImageAddress, Bytes>,
    /// One at a time, which bounds the memory...
    decoding: Semaphore,
    /// ...and leaves the ledger's other connections to orders, whatever addresses a crowd makes up.
    loading: Semaphore,
}

impl Images {
    pub(super) fn new(ledger: Ledger) -> Self {
        let cache = Cache::builder().max_capacity(CACHE_BYTES_MAX).weigher(|_, image: &Bytes| image.len() as u32);
        Self { ledger, cache: cache.build(), decoding: Semaphore::new(1), loading: Semaphore::new(1) }
    }

    pub async fn save(&self, image: Bytes) -> Result<ImageAddress, Failure> {
        let _turn = self.decoding.acquire().await;
        let (address, base64) = off_thread(move || check(&image).map(|name| (name, STANDARD.encode(&image)))).await?;
        self.ledger.save_image(address.name().to_owned(), base64).await?;
        Ok(address)
    }

    pub async fn get(&self, address: &ImageAddress) -> Result<Bytes, Failure> {
        let load = async {
            let _turn = self.loading.acquire().await;
            match self.ledger.image(address.name().to_owned()).await? {
                base64 if base64.is_empty() => Err(Refusal::NotFound("image").into()),
                base64 => off_thread(|| STANDARD.decode(base64)).await.map(Bytes::from).or(Err(Failure::Internal)),
            }
        };
        self.cache.try_get_with_by_ref(address, load).await.map_err(|failure| Failure::clone(&failure))
    }

    /// Those that were never uploaded.
    pub(super) async fn missing(&self, mut wanted: HashSet<ImageAddress>) -> Result<HashSet<ImageAddress>, Failure> {
        let names: Vec<_> = wanted.iter().map(|address| address.name().to_owned()).collect();
        for some in names.chunks(NAMES_PER_READ) {
            for name in self.ledger.images_among(some.to_vec()).await? {
                wanted.remove(&ImageAddress(format!("{FOLDER}{name}")));
            }
        }
        Ok(wanted)
    }
}

fn check(image: &[u8]) -> Result<ImageAddress, Refusal> {
    let guessed = image::guess_format(image).ok();
    let known = FORMATS.into_iter().find(|(format, _)| guessed == Some(*format));
    let (format, ending) = known.ok_or(Refusal::invalid("body", "must be a PNG, JPEG, WebP or GIF image"))?;
    let mut limits = Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(SIDE_PIXELS_MAX), Some(SIDE_PIXELS_MAX));
    limits.max_alloc = Some(DECODED_BYTES_MAX);
    let mut reader = ImageReader::with_format(Cursor::new(image), format);
    reader.limits(limits);
    reader.decode().map_err(|error| {
        let reason = match error {
            ImageError::Limits(_) => {
                format!(
                    "is past the limit of {SIDE_PIXELS_MAX} pixels a side, or {} MiB decoded",
                    DECODED_BYTES_MAX >> 20
                )
            }
            _ => format!("is a damaged image: {error}"),
        };
        Refusal::invalid("body", reason)
    })?;
    let hash: String = digest(&SHA256, image).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(ImageAddress(format!("{FOLDER}{hash}.{ending}")))
}
