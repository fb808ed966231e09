//! Certificates for the servers that speak TLS.

use super::{ServerFolder, output_of, program};

/// A private authority, the certificate that it gave to `localhost`, and an authority that gave none.
pub struct Certificates {
    pub authority: String,
    pub stranger: String,
    pub certificate: String,
    pub key: String,
    pub folder: ServerFolder,
}

impl Certificates {
    pub async fn new() -> Self {
        let folder = ServerFolder::new();
        let leaf = "-CA authority.pem -CAkey authority.key -addext subjectAltName=DNS:localhost \
                    -addext basicConstraints=CA:FALSE";
        for (name, options) in [("authority", ""), ("stranger", ""), ("localhost", leaf)] {
            let arguments = format!(
                "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            );
            let mut openssl = folder.command(program("openssl", "openssl"));
            openssl.args(arguments.split_whitespace());
            output_of(openssl).await.unwrap();
        }
        let [authority, stranger, certificate, key] =
            ["authority.pem", "stranger.pem", "localhost.pem", "localhost.key"].map(|name| folder.join(name));
        Self { authority, stranger, certificate, key, folder }
    }
}
