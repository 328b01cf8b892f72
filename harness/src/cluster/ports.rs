//! Loopback ports and addresses that no other run will choose.
//!
//! A server that we start binds its TCP port itself, some time after we have chosen it. Holding the
//! UDP port of the same number closes that window: it does not hinder the server, every run honours
//! it, it is scoped to the network namespace, and the kernel frees it however we end.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::ops::Range;

use tokio::net::TcpSocket;

/// The ports that we choose from. They lie below those that the kernel gives to outgoing
/// connections.
const PORTS: Range<u16> = 20_000..30_000;
/// Whoever holds this port of an address owns the whole address.
const OWNERSHIP_PORT: u16 = 19_999;
const ATTEMPTS: usize = 1_000;

const NO_ADDRESS: &str = "a process that uses POD_IP needs a loopback address other than 127.0.0.1, \
    and this machine has none free. On macOS, add some with \
    `for n in $(seq 2 32); do sudo ifconfig lo0 alias 127.0.0.$n up; done`";

/// Keeps other runs off a port, or an address, until it is dropped.
#[derive(Debug)]
pub(crate) struct Claim {
    pub(crate) address: SocketAddrV4,
    _held: UdpSocket,
}

impl Claim {
    /// Claims the given port, unless another run has claimed it.
    pub(crate) fn exactly(address: SocketAddrV4) -> io::Result<Self> {
        UdpSocket::bind(address).map(|held| Self { address, _held: held })
    }

    /// Claims any port of 127.0.0.1 on which nothing listens.
    pub(crate) fn port() -> io::Result<Self> {
        first_free(|| Self::unused(SocketAddrV4::new(Ipv4Addr::LOCALHOST, fastrand::u16(PORTS))))
    }

    fn unused(address: SocketAddrV4) -> io::Result<Self> {
        let claim = Self::exactly(address)?;
        // This socket only tests the port. It never listens, so it cannot block the server even
        // while a concurrent fork holds a copy of it.
        let trial = TcpSocket::new_v4()?;
        trial.set_reuseaddr(true)?;
        trial.bind(address.into()).map(|()| claim)
    }

    /// Claims a loopback address with all its ports. Linux has all of 127.0.0.0/8, while macOS has
    /// only the aliases that its user has added.
    pub(crate) fn address() -> io::Result<Self> {
        let own = |ip: [u8; 4]| Self::exactly(SocketAddrV4::new(ip.into(), OWNERSHIP_PORT));
        let any = || own([127, fastrand::u8(64..128), fastrand::u8(..), fastrand::u8(1..255)]);
        match first_free(any) {
            Err(error) if error.kind() == io::ErrorKind::AddrNotAvailable => (2..255)
                .find_map(|last| own([127, 0, 0, last]).ok())
                .ok_or_else(|| io::Error::new(error.kind(), NO_ADDRESS)),
            claimed => claimed,
        }
    }
}

fn first_free(attempt: impl Fn() -> io::Result<Claim>) -> io::Result<Claim> {
    (0..ATTEMPTS)
        .map(|_| attempt())
        .find(|claim| !matches!(claim, Err(error) if error.kind() == io::ErrorKind::AddrInUse))
        .unwrap_or_else(|| Err(io::ErrorKind::AddrInUse.into()))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn claimed_ports_are_distinct() {
        // Without claims, 500 draws from 10,000 ports would repeat about 12 times.
        let claims: Vec<_> = (0..500).map(|_| Claim::port().unwrap()).collect();
        let distinct: HashSet<_> = claims.iter().map(|claim| claim.address).collect();
        assert_eq!(distinct.len(), claims.len());
    }

    #[test]
    fn a_claim_keeps_out_other_claims_but_not_the_server() {
        let claim = Claim::port().unwrap();
        assert_eq!(Claim::exactly(claim.address).unwrap_err().kind(), io::ErrorKind::AddrInUse);
        TcpListener::bind(claim.address).unwrap();
    }

    #[test]
    fn a_port_with_a_listener_is_not_free() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, listener.local_addr().unwrap().port());
        assert_eq!(Claim::unused(address).unwrap_err().kind(), io::ErrorKind::AddrInUse);
    }
}
