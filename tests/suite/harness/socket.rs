//! A bare connection, for requests that an HTTP client would not send.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use super::{PATIENCE, SALE, Site};

pub struct Socket(TcpStream);

impl Socket {
    pub async fn to(site: &Site) -> Self {
        Self(TcpStream::connect(site.address).await.unwrap())
    }

    /// Sends the head of a `POST`, with one more header.
    pub async fn posting(site: &Site, path: &str, credential: &str, header: &str) -> Self {
        let mut socket = Self::to(site).await;
        let head =
            format!("POST {path} HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {credential}\r\n{header}\r\n\r\n");
        socket.send(&head).await;
        socket
    }

    /// A purchase that the server has begun, and whose two bytes of body it awaits.
    pub async fn purchase_in_hand(site: &Site, buyer: &str) -> Self {
        let (path, headers) = (format!("/v1/sales/{SALE}/orders"), "Content-Length: 2\r\nExpect: 100-continue");
        let mut socket = Self::posting(site, &path, &site.buyer(buyer).token, headers).await;
        let mut interim = *b"HTTP/1.1 000 Continue\r\n\r\n";
        timeout(PATIENCE, socket.0.read_exact(&mut interim)).await.expect("no answer came").unwrap();
        assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
        socket
    }

    pub async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    /// All that the server sends until it closes the connection.
    pub async fn until_closed(mut self) -> String {
        let mut received = Vec::new();
        // A server that closes with input unread resets the connection, which is an end too.
        let _ = timeout(PATIENCE, self.0.read_to_end(&mut received)).await.expect("the connection stayed open");
        String::from_utf8(received).unwrap()
    }
}
