//! One TLS connection, over a transport that may block. One thread may read while another writes.

use std::io::{ErrorKind, Read, Write};
use std::mem;

use parking_lot::Mutex;
use rustls::Connection;
use rustls::server::{Accepted, AcceptedAlert, Acceptor};

use super::certificate::Chain;
use super::config::Settings;
use crate::runtime::Thrown;

/// A record starts with its type, its version and its length.
const HEADER_LEN: usize = 5;
/// The most plain text that a record holds.
const RECORD_CAPACITY: usize = 1 << 14;

/// Why an operation did not finish.
pub(super) enum Stop {
    /// It can be tried again.
    Blocked,
    Failed,
    Thrown(Thrown),
}

impl From<Thrown> for Stop {
    fn from(thrown: Thrown) -> Self {
        Self::Thrown(thrown)
    }
}

pub(super) type Outcome<T> = Result<T, Stop>;

/// What carries the encrypted bytes. Each call moves at least one, except at the end of the input.
pub(super) trait Transport {
    fn receive(&self, buffer: &mut [u8]) -> Outcome<usize>;
    fn send(&self, bytes: &[u8]) -> Outcome<usize>;
}

enum Phase {
    Fresh(Settings),
    /// A server learns which host the client wants before it chooses a certificate.
    Accepting(Settings, Box<Acceptor>),
    Open(Box<Connection>),
    Ended,
}

/// Where the input stands within a record. Reading never goes past a record's end, so that the socket stays readable,
/// for `select`, while another one waits.
#[derive(Default)]
struct Framing {
    header: Vec<u8>,
    body_left: usize,
}

impl Framing {
    fn wanted(&self) -> usize {
        if self.body_left > 0 { self.body_left } else { HEADER_LEN - self.header.len() }
    }

    fn advance(&mut self, bytes: &[u8]) {
        if self.body_left > 0 {
            self.body_left = self.body_left.saturating_sub(bytes.len());
            return;
        }
        self.header.extend(bytes);
        if let [_, _, _, high, low, ..] = self.header[..] {
            self.body_left = u16::from_be_bytes([high, low]).into();
            self.header.clear();
        }
    }
}

struct State {
    phase: Phase,
    host: String,
    framing: Framing,
    /// Encrypted, and not yet sent.
    outgoing: Vec<u8>,
    /// Whether a thread is sending. It goes on until nothing is left.
    is_sending: bool,
    /// How much a write that was blocked had taken. As with Mbed TLS, the program offers the same bytes again.
    taken: usize,
}

impl State {
    fn connection(&mut self) -> Outcome<&mut Connection> {
        if let Phase::Open(connection) = &mut self.phase { Ok(connection) } else { Err(Stop::Failed) }
    }

    fn collect_outgoing(&mut self) {
        if let Phase::Open(connection) = &mut self.phase {
            while connection.wants_write() && connection.write_tls(&mut self.outgoing).is_ok() {}
        }
    }

    fn refuse(&mut self, mut alert: AcceptedAlert) -> Stop {
        // Writing to a vector cannot fail.
        let _ = alert.write_all(&mut self.outgoing);
        self.phase = Phase::Ended;
        Stop::Failed
    }

    /// Takes in what arrived; no bytes mean the end. Gives the client's greeting when it is complete.
    fn digest(&mut self, mut bytes: &[u8]) -> Outcome<Option<(Settings, Accepted)>> {
        self.framing.advance(bytes);
        loop {
            match &mut self.phase {
                Phase::Open(connection) => {
                    if connection.read_tls(&mut bytes).is_err() || connection.process_new_packets().is_err() {
                        self.collect_outgoing();
                        self.phase = Phase::Ended;
                        return Err(Stop::Failed);
                    }
                }
                Phase::Accepting(settings, acceptor) => {
                    acceptor.read_tls(&mut bytes).map_err(|_| Stop::Failed)?;
                    match acceptor.accept() {
                        Ok(Some(greeting)) => return Ok(Some((settings.clone(), greeting))),
                        Ok(None) => {}
                        Err((_, alert)) => return Err(self.refuse(alert)),
                    }
                }
                Phase::Fresh(_) | Phase::Ended => return Err(Stop::Failed),
            }
            if bytes.is_empty() {
                return Ok(None);
            }
        }
    }
}

pub(super) struct Session(Mutex<State>);

impl Session {
    pub(super) fn new(settings: Settings) -> Self {
        let (host, framing, outgoing) = Default::default();
        Self(State { phase: Phase::Fresh(settings), host, framing, outgoing, is_sending: false, taken: 0 }.into())
    }

    pub(super) fn set_host(&self, host: String) {
        self.0.lock().host = host;
    }

    pub(super) fn close(&self) {
        self.0.lock().phase = Phase::Ended;
    }

    pub(super) fn peer_certificates(&self) -> Chain {
        self.0
            .lock()
            .connection()
            .ok()
            .and_then(|connection| connection.peer_certificates())
            .unwrap_or_default()
            .to_vec()
    }

    /// Sends all that is waiting, unless another thread is doing so.
    fn flush(&self, transport: &dyn Transport) -> Outcome<()> {
        let mut state = self.0.lock();
        if mem::replace(&mut state.is_sending, true) {
            return Ok(());
        }
        let outcome = loop {
            state.collect_outgoing();
            if state.outgoing.is_empty() {
                break Ok(());
            }
            let mut bytes = mem::take(&mut state.outgoing);
            let sent = parking_lot::MutexGuard::unlocked(&mut state, || transport.send(&bytes));
            bytes.drain(..*sent.as_ref().unwrap_or(&0));
            bytes.append(&mut state.outgoing);
            state.outgoing = bytes;
            if let Err(stop) = sent {
                break Err(stop);
            }
        };
        state.is_sending = false;
        outcome
    }

    /// Receives and handles some input. False at its end.
    fn fill(&self, transport: &dyn Transport) -> Outcome<bool> {
        let mut buffer = vec![0; self.0.lock().framing.wanted()];
        let len = transport.receive(&mut buffer)?;
        let digested = self.0.lock().digest(&buffer[..len]);
        match digested
            .and_then(|greeting| greeting.map_or(Ok(()), |(settings, greeting)| self.answer(&settings, greeting)))
        {
            // The peer is told why, if it can be.
            Err(Stop::Failed) => match self.flush(transport) {
                Err(Stop::Thrown(thrown)) => Err(thrown.into()),
                _ => Err(Stop::Failed),
            },
            outcome => outcome.map(|()| len > 0),
        }
    }

    fn answer(&self, settings: &Settings, greeting: Accepted) -> Outcome<()> {
        self.close();
        let config = settings.server(greeting.client_hello().server_name())?.ok_or(Stop::Failed)?;
        let connection = greeting.into_connection(config.into()).map_err(|(_, alert)| self.0.lock().refuse(alert))?;
        self.0.lock().phase = Phase::Open(Box::new(connection.into()));
        Ok(())
    }

    /// Does nothing once it has succeeded.
    pub(super) fn handshake(&self, transport: &dyn Transport) -> Outcome<()> {
        loop {
            let state = &mut *self.0.lock();
            match &state.phase {
                Phase::Fresh(settings) if settings.is_server => {
                    state.phase = Phase::Accepting(settings.clone(), Box::default())
                }
                Phase::Fresh(settings) => {
                    state.phase = Phase::Open(Box::new(settings.client(&state.host).map_err(|_| Stop::Failed)?.into()));
                }
                Phase::Ended => return Err(Stop::Failed),
                Phase::Accepting(..) | Phase::Open(_) => break,
            }
        }
        self.flush(transport)?;
        while !self.is_established() {
            if !self.fill(transport)? {
                return Err(Stop::Failed);
            }
            self.flush(transport)?;
        }
        Ok(())
    }

    fn is_established(&self) -> bool {
        self.0.lock().connection().is_ok_and(|connection| !connection.is_handshaking())
    }

    fn establish(&self, transport: &dyn Transport) -> Outcome<()> {
        if self.is_established() { Ok(()) } else { self.handshake(transport) }
    }

    /// 0 at the end, whether or not the peer announced it: HashLink's own sockets never do.
    pub(super) fn read(&self, transport: &dyn Transport, buffer: &mut [u8]) -> Outcome<usize> {
        self.establish(transport)?;
        loop {
            match self.0.lock().connection()?.reader().read(buffer) {
                Ok(len) => return Ok(len),
                Err(error) if error.kind() == ErrorKind::WouldBlock && !buffer.is_empty() => {}
                Err(_) => return Ok(0),
            }
            self.fill(transport)?;
        }
    }

    /// Sends up to one record.
    pub(super) fn write(&self, transport: &dyn Transport, bytes: &[u8]) -> Outcome<usize> {
        self.establish(transport)?;
        {
            let mut state = self.0.lock();
            if state.taken == 0 {
                let record = &bytes[..bytes.len().min(RECORD_CAPACITY)];
                state.taken = state.connection()?.writer().write(record).map_err(|_| Stop::Failed)?;
            }
        }
        self.flush(transport)?;
        Ok(mem::take(&mut self.0.lock().taken).min(bytes.len()))
    }
}
