//! Ports for servers that cannot be given port 0, or that must come back on the same one.

use std::{
    fmt,
    net::{Ipv4Addr, TcpStream, UdpSocket},
    ops::Range,
};

/// Below the ports that the kernel gives to clients, and those that the benchmarks use.
const PORTS: Range<u16> = 10_000..20_000;
const TRIES_MAX: usize = 1000;

/// A TCP port that no other test process takes, even while its server is down.
pub struct Port {
    number: u16,
    /// The UDP port of the same number is the lock: the kernel gives it to one process, and frees it when that dies.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let lock = |number| Some(Self { number, _lock: UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()? });
        let mut locked = (0..TRIES_MAX).filter_map(|_| lock(rand::random_range(PORTS)));
        locked.find(|port| !port.is_open()).expect("no port is free")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn is_open(&self) -> bool {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.number)).is_ok()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}
