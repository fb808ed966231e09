//! The URLs of a server that Doorbuster depends on, kept so that no password can be shown.

use anyhow::{anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};
use url::{Position, Url};

/// One URL, or several with commas between. Nothing is checked until it is used, because the command line's parser
/// would repeat a value that it refuses.
#[derive(Clone, Debug)]
pub struct ServerUrls(SecretString);

impl From<&str> for ServerUrls {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl ServerUrls {
    /// Hands the URLs to `connect`. An error names the setting and the hosts, and has the passwords taken out.
    pub async fn connect<T>(
        &self,
        setting: &str,
        connect: impl AsyncFnOnce(Vec<Url>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let variable = setting.to_uppercase();
        let urls = self.parse().map_err(|error| anyhow!("--{setting} (DOORBUSTER_{variable}): {error}"))?;
        let hosts: Vec<_> = urls.iter().map(|url| &url[Position::BeforeHost..Position::AfterPort]).collect();
        connect(urls.clone()).await.map_err(|error| {
            let hide = |text: String, password| text.replace(&format!(":{password}@"), ":***@");
            let reason = urls.iter().filter_map(Url::password).fold(format!("{error:#}"), hide);
            anyhow!("--{setting} (DOORBUSTER_{variable}), at {}: {reason}", hosts.join(", "))
        })
    }

    fn parse(&self) -> anyhow::Result<Vec<Url>> {
        let mut texts: Vec<String> = Vec::new();
        for piece in self.0.expose_secret().split(',') {
            // A comma that no scheme follows is part of a password.
            match texts.last_mut().filter(|_| !piece.contains("://")) {
                Some(last) => last.extend([",", piece]),
                None => texts.push(piece.trim_start().to_owned()),
            }
        }
        texts.iter().map(|text| parse_one(text)).collect()
    }
}

fn parse_one(text: &str) -> anyhow::Result<Url> {
    const FORM: &str = "write scheme://user:password@host:port, and percent-encode `#`, `/`, `?` and `%` in a password \
        and `@` in a parameter";
    let url: Url = text.parse().map_err(|error| anyhow!("this is not a URL ({error}); {FORM}"))?;
    // An `@` past the host means that a password was cut short, and its start would be shown as the host.
    let is_cut = url.fragment().is_some() || url[Position::BeforePath..].contains('@');
    ensure!(url.has_authority() && !is_cut, "this is not a server's URL; {FORM}");
    Ok(url)
}
