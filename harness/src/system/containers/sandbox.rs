//! The namespaces that the containers of one pod share: users, network, host name and IPC.
//!
//! bubblewrap makes them, and runs this executable in them once more. That process makes sockets
//! and hands them to us. A socket stays in the network in which it was made, so we can listen and
//! connect inside the pod while nothing leads from the pod to this machine.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Shutdown, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketType,
};
use tokio::net::TcpSocket;

use crate::cluster::tunnel::{Connect, Stream};
use crate::support::child::Group;
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;

/// The first argument of the process in a sandbox. The others are the pod's addresses.
pub(crate) const MARKER: &str = "--seaworthy-sandbox";

pub(crate) const ADVICE: &str = "pods on `local` need unprivileged user namespaces, Linux 5.11 and \
    `nsenter`. On Ubuntu run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. Elsewhere \
    set `user.max_user_namespaces` above 0, and `kernel.unprivileged_userns_clone=1` if it exists. \
    Inside a container, start that with `--privileged`. Otherwise use `--provider kind`, or run the \
    system's programs as host processes with `command`";

/// Dropping this ends the process, and with the pod's last container the namespaces.
pub(super) struct Sandbox {
    /// The id of the process, through which containers enter its namespaces.
    pub id: u32,
    sockets: Arc<Mutex<UnixStream>>,
    _group: Group,
    process: duct::Handle,
}

/// One address inside a sandbox.
pub(super) struct Inside {
    sockets: Arc<Mutex<UnixStream>>,
    ip: Ipv4Addr,
}

impl Sandbox {
    pub async fn start(
        bubblewrap: &Path,
        host: &str,
        addresses: &[Ipv4Addr],
    ) -> Result<Self, Error> {
        let args = [
            "--unshare-user",
            "--unshare-net",
            "--unshare-ipc",
            "--unshare-uts",
            "--hostname",
            host,
            "--uid",
            "0",
            "--gid",
            "0",
            "--cap-add",
            "ALL",
            "--dev-bind",
            "/",
            "/",
            "--",
            // The executable is passed as standard output, which still leads to our code after a
            // rebuild has replaced the file.
            "/proc/self/fd/1",
            MARKER,
        ];
        let args =
            args.into_iter().map(str::to_owned).chain(addresses.iter().map(Ipv4Addr::to_string));
        let command = duct::cmd(bubblewrap, args).dir("/");
        let started = tokio::task::spawn_blocking(move || {
            let ((mut ours, theirs), group) = (UnixStream::pair()?, Group::new()?);
            let executable = File::open("/proc/self/exe")?;
            let process = group
                .start(&command.stdin_file(theirs).stdout_file(executable).stderr_capture())?;
            let mut id = [0; 4];
            if ours.read_exact(&mut id).is_err() {
                let said = String::from_utf8_lossy(&process.wait()?.stderr).trim().to_owned();
                return Err(io::Error::other(format!("{said}\n{ADVICE}")));
            }
            Ok(Self {
                id: u32::from_ne_bytes(id),
                sockets: Arc::new(ours.into()),
                _group: group,
                process,
            })
        });
        let making = "make the namespaces of a pod";
        started.await.doing(making)?.doing(making)
    }

    pub fn at(&self, ip: Ipv4Addr) -> Arc<Inside> {
        Arc::new(Inside { sockets: self.sockets.clone(), ip })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // The process ends with its input. If we killed both, bubblewrap could not reap it.
        _ = locked(&self.sockets).shutdown(Shutdown::Both);
        _ = self.process.wait();
    }
}

impl Inside {
    pub async fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let socket = self.socket().await?;
        socket.bind(SocketAddrV4::new(self.ip, port).into())?;
        socket.listen(1024)?.into_std()
    }

    async fn socket(&self) -> io::Result<TcpSocket> {
        let sockets = self.sockets.clone();
        let socket = tokio::task::spawn_blocking(move || receive(&mut locked(&sockets))).await??;
        let socket = std::net::TcpStream::from(socket);
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }
}

impl Connect for Inside {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<Box<dyn Stream>>> {
        Box::pin(async move {
            let address = SocketAddrV4::new(self.ip, port).into();
            Ok(Box::new(self.socket().await?.connect(address).await?) as Box<dyn Stream>)
        })
    }

    fn describe(&self, port: u16) -> String {
        format!("{}:{port}", self.ip)
    }
}

/// Asks the sandbox's process for a socket.
fn receive(sandbox: &mut UnixStream) -> io::Result<OwnedFd> {
    sandbox.write_all(&[0])?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    rustix::io::retry_on_intr(|| {
        net::recvmsg(&*sandbox, &mut [IoSliceMut::new(&mut [0])], &mut attached, flags)
    })?;
    let socket = attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    socket.ok_or_else(|| io::Error::other("the pod's network has gone"))
}

/// The entry point of the process in a sandbox. Its standard input is the socket to its parent.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn main(addresses: impl Iterator<Item = std::ffi::OsString>) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    for address in addresses {
        add_address(address.to_string_lossy().parse().map_err(io::Error::other)?)?;
    }
    // Otherwise it is named after the descriptor from which it was started.
    fs::write("/proc/self/comm", "seaworthy-pod")?;
    // As under containerd, a program may bind any port without a capability.
    fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")?;
    let mut parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    parent.write_all(&std::process::id().to_ne_bytes())?;
    while parent.read(&mut [0])? > 0 {
        let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
        let sockets = [socket.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&sockets));
        net::sendmsg(&parent, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
    }
    Ok(())
}

/// Gives the loopback interface one more address, by the one request of rtnetlink(7) that we need.
#[cfg(target_os = "linux")]
fn add_address(ip: Ipv4Addr) -> io::Result<()> {
    const RTM_NEWADDR: u16 = 20;
    const REQUEST_ACK_CREATE: u16 = 0x405;
    const AF_INET: u8 = 2;
    const IFA_LOCAL: u16 = 2;
    const LOOPBACK_INDEX: u32 = 1;
    let header = [
        &32u32.to_ne_bytes()[..],
        &RTM_NEWADDR.to_ne_bytes(),
        &REQUEST_ACK_CREATE.to_ne_bytes(),
        &[0; 8],
    ];
    let interface = [&[AF_INET, 32, 0, 0][..], &LOOPBACK_INDEX.to_ne_bytes()];
    let address = [&8u16.to_ne_bytes()[..], &IFA_LOCAL.to_ne_bytes(), &ip.octets()];
    let mut kernel = File::from(net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?);
    kernel.write_all(&[header.concat(), interface.concat(), address.concat()].concat())?;
    // The acknowledgement has a negated error number after its header.
    let mut reply = [0; 20];
    kernel.read_exact(&mut reply)?;
    match i32::from_ne_bytes([reply[16], reply[17], reply[18], reply[19]]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
