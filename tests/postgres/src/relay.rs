//! One client's link to a server, which can be made to fail.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Delayed(Duration),
    Hung,
    Cut,
    /// A `COMMIT` gets through, and its answer does not.
    CutAtCommit,
    Closed,
}

struct Link {
    state: Mutex<State>,
    changed: Condvar,
}

/// A TCP relay on the loopback.
pub struct Relay {
    url: String,
    address: SocketAddr,
    link: Arc<Link>,
}

impl Relay {
    /// Relays to the server of this URL.
    pub fn to(url: &str) -> Self {
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let link = Arc::new(Link { state: State::Delayed(Duration::ZERO).into(), changed: Condvar::new() });
        let relay = Self { url: url.replace(&server, &address.to_string()), address, link: link.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| *link.state.lock().unwrap() != State::Closed) {
                let Ok(server) = TcpStream::connect(&server) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (link, from, to) = (link.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || link.carry(from, to));
                }
            }
        });
        relay
    }

    /// The same database, through this relay.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Connections are accepted and stay open, and nothing passes.
    pub fn hang(&self) {
        self.set(State::Hung);
    }

    /// Everything is this late, in each direction.
    pub fn slow(&self, delay: Duration) {
        self.set(State::Delayed(delay));
    }

    /// Every connection is closed as soon as it is used.
    pub fn cut(&self) {
        self.set(State::Cut);
    }

    /// Cuts the link between the next transaction that inserts something and the news that it is committed.
    pub fn cut_at_commit(&self) {
        self.set(State::CutAtCommit);
    }

    /// What was held up passes, and so does all that follows.
    pub fn mend(&self) {
        self.slow(Duration::ZERO);
    }

    fn set(&self, state: State) {
        *self.link.state.lock().unwrap() = state;
        self.link.changed.notify_all();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.set(State::Closed);
        // It wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl Link {
    fn carry(&self, mut from: TcpStream, mut to: TcpStream) {
        let _ = to.set_nodelay(true);
        let (mut buffer, mut has_inserted) = (vec![0; 1 << 16], false);
        loop {
            let bytes = from.read(&mut buffer).map_or(&[][..], |length| &buffer[..length]);
            let holds = |word: &[u8]| bytes.windows(word.len()).any(|window| window == word);
            let mut state = self.changed.wait_while(self.state.lock().unwrap(), |state| *state == State::Hung).unwrap();
            // These are the tags with which the server says what it has done.
            has_inserted |= *state == State::CutAtCommit && holds(b"INSERT 0 1\0");
            if *state == State::CutAtCommit && has_inserted && holds(b"COMMIT\0") {
                *state = State::Cut;
            }
            let delay = match *state {
                State::Delayed(delay) => delay,
                State::CutAtCommit => Duration::ZERO,
                _ => break,
            };
            drop(state);
            thread::sleep(delay);
            if bytes.is_empty() || to.write_all(bytes).is_err() {
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}
