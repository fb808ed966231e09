//! A loopback proxy in front of one server, whose links can be cut, black-holed, or caught at a chosen message.

use std::{io, net::Ipv4Addr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{oneshot, watch},
    task::{JoinHandle, JoinSet},
    time::timeout,
};

use crate::harness::PATIENCE;

const CHUNK_BYTES_MAX: usize = 64 << 10;

/// Dropping it closes every link.
pub struct Proxy {
    port: u16,
    server_port: u16,
    shared: Arc<Shared>,
    accepting: JoinHandle<()>,
}

/// A message that the server has not seen yet. Dropping this lets it through.
pub struct Caught(oneshot::Sender<Loss>);

/// What is lost of a caught exchange, before its link is cut.
#[derive(Clone, Copy, Debug)]
pub enum Loss {
    Request,
    Reply,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Open,
    Cut,
    BlackHole,
}

struct Shared {
    mode: watch::Sender<Mode>,
    trap: Mutex<Option<Trap>>,
}

struct Trap {
    marks: Vec<&'static str>,
    sprung: oneshot::Sender<Caught>,
}

impl Proxy {
    pub async fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let shared = Arc::new(Shared { mode: watch::Sender::new(Mode::Open), trap: Mutex::default() });
        let port = listener.local_addr().unwrap().port();
        Self { port, server_port, accepting: tokio::spawn(accept(listener, server_port, shared.clone())), shared }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The server's URL, changed to lead through here.
    pub fn reroute(&self, url: &str) -> String {
        let [direct, proxied] = [self.server_port, self.port].map(|port| format!("127.0.0.1:{port}"));
        assert!(url.contains(&direct), "{url} is another server's");
        url.replace(&direct, &proxied)
    }

    /// Closes every link, and each new one at once.
    pub fn cut(&self) {
        self.shared.mode.send_replace(Mode::Cut);
    }

    /// Every link, and each new one, falls silent for good. Neither end is told, even when the other hangs up.
    pub fn black_hole(&self) {
        self.shared.mode.send_replace(Mode::BlackHole);
    }

    /// Black-holes the links that exist, and leaves new ones alone.
    pub fn silence_open_links(&self) {
        self.black_hole();
        self.mend();
    }

    /// New links work again.
    pub fn mend(&self) {
        self.shared.mode.send_replace(Mode::Open);
    }

    /// Waits for a client to send these texts in turn on one link, and holds back the message with the last.
    pub async fn catch(&self, marks: &[&'static str]) -> Caught {
        let (sprung, caught) = oneshot::channel();
        *self.shared.trap.lock() = Some(Trap { marks: marks.to_vec(), sprung });
        timeout(PATIENCE, caught).await.unwrap_or_else(|_| panic!("no client sent {marks:?}")).unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

impl Caught {
    pub fn lose(self, loss: Loss) {
        self.0.send(loss).expect("the link is still there");
    }
}

async fn accept(listener: TcpListener, server_port: u16, shared: Arc<Shared>) {
    let mut links = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.unwrap();
        while links.try_join_next().is_some() {}
        links.spawn(link(client, server_port, shared.clone()));
    }
}

async fn link(mut client: TcpStream, server_port: u16, shared: Arc<Shared>) {
    let (mut modes, mut server) = (shared.mode.subscribe(), None);
    let forward = async {
        let server = server.insert(TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).await?);
        shared.forward(&mut client, server).await
    };
    // Any change ends a link, even one that is undone before this task runs.
    let harmed = async {
        if *modes.borrow_and_update() == Mode::Open {
            let _ = modes.changed().await;
        }
    };
    let is_harmed = tokio::select! {
        biased;
        () = harmed => true,
        _ = forward => false,
    };
    if is_harmed {
        let _ = modes.wait_for(|mode| *mode == Mode::Cut).await;
    }
}

impl Shared {
    async fn forward(&self, client: &mut TcpStream, server: &mut TcpStream) -> io::Result<()> {
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut request, mut reply) = (vec![0; CHUNK_BYTES_MAX], vec![0; CHUNK_BYTES_MAX]);
        let mut marks_seen = 0;
        loop {
            tokio::select! {
                read = client.read(&mut request) => {
                    let request = &request[..read?];
                    match self.inspect(request, &mut marks_seen).await {
                        None if !request.is_empty() => server.write_all(request).await?,
                        None | Some(Loss::Request) => return Ok(()),
                        Some(Loss::Reply) => {
                            server.write_all(request).await?;
                            return server.read(&mut reply).await.map(drop);
                        }
                    }
                }
                read = server.read(&mut reply) => match read? {
                    0 => return Ok(()),
                    count => client.write_all(&reply[..count]).await?,
                },
            }
        }
    }

    async fn inspect(&self, request: &[u8], marks_seen: &mut usize) -> Option<Loss> {
        let sprung = self.trap.lock().take_if(|trap| {
            let has = |mark: &&str| request.windows(mark.len()).any(|window| window == mark.as_bytes());
            *marks_seen += usize::from(trap.marks.get(*marks_seen).is_some_and(has));
            *marks_seen >= trap.marks.len()
        })?;
        *marks_seen = 0;
        let (caught, loss) = oneshot::channel();
        sprung.sprung.send(Caught(caught)).ok()?;
        loss.await.ok()
    }
}
