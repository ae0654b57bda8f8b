//! A call's PCMU, both ways, on threads of its own so that a busy test cannot upset its timing.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use antiphon_audio::FRAME;
use antiphon_phone::{Rtp, mu_law, to_mu_law};
use parking_lot::Mutex;
use thread_priority::{ThreadPriority, set_current_thread_priority};
use tokio::sync::oneshot;

const SAMPLES: usize = 160;
const KEYS: u8 = 101;

/// A packet from the server.
pub(super) struct Heard {
    pub at: Instant,
    pub sequence: u16,
    pub timestamp: u32,
    pub samples: Vec<i16>,
}

enum Outgoing {
    Sound(Vec<u8>),
    /// The nth of a key's packets.
    Key(u8, u16),
    /// Is told when the packet before it left, and its sequence number.
    Mark(oneshot::Sender<(Instant, u16)>),
}

/// Is given a packet every 20 ms, and gives those that reach the server now.
type Network = Box<dyn FnMut(Rtp) -> Vec<Rtp> + Send>;

/// The threads end when this is dropped.
#[derive(Default)]
pub(super) struct Handset {
    outgoing: Mutex<VecDeque<Outgoing>>,
    pub heard: Mutex<Vec<Heard>>,
    pub network: Mutex<Option<Network>>,
}

impl Handset {
    /// Listens on a free port.
    pub fn open() -> (Arc<Self>, UdpSocket) {
        let (handset, socket) = (Arc::<Self>::default(), UdpSocket::bind("127.0.0.1:0").expect("a free port"));
        let (weak, ear) = (Arc::downgrade(&handset), socket.try_clone().expect("a second descriptor"));
        std::thread::spawn(move || listen(&weak, &ear));
        (handset, socket)
    }

    /// Sends a packet every 20 ms from now on: what is queued, or else silence.
    pub fn connect(self: &Arc<Self>, socket: UdpSocket, server: SocketAddr) {
        let weak = Arc::downgrade(self);
        std::thread::spawn(move || talk(&weak, &socket, server));
    }

    pub fn say(&self, samples: &[i16]) -> oneshot::Receiver<(Instant, u16)> {
        // The padding goes first, so that the last sample of speech is the last of its packet.
        let padded = [&vec![0; samples.len().next_multiple_of(SAMPLES) - samples.len()], samples].concat();
        self.queue(padded.chunks(SAMPLES).map(|frame| Outgoing::Sound(to_mu_law(frame))))
    }

    pub fn press(&self, keys: &str) -> oneshot::Receiver<(Instant, u16)> {
        self.queue(keys.chars().flat_map(|key| {
            let event = "0123456789*#ABCD".find(key).expect("a key on the pad") as u8;
            let gap = (0..3).map(|_| Outgoing::Sound(to_mu_law(&[0; SAMPLES])));
            gap.chain((0..6).map(move |nth| Outgoing::Key(event, nth)))
        }))
    }

    fn queue(&self, packets: impl Iterator<Item = Outgoing>) -> oneshot::Receiver<(Instant, u16)> {
        let (mark, sent) = oneshot::channel();
        self.outgoing.lock().extend(packets.chain([Outgoing::Mark(mark)]));
        sent
    }
}

fn listen(handset: &Weak<Handset>, socket: &UdpSocket) {
    socket.set_read_timeout(Some(Duration::from_millis(200))).expect("a timeout");
    let mut datagram = [0; 1500];
    loop {
        let (received, at) = (socket.recv(&mut datagram), Instant::now());
        let Some(handset) = handset.upgrade() else { return };
        if let Ok(length) = received {
            let Rtp { sequence, timestamp, payload, .. } = Rtp::parse(&datagram[..length]);
            let samples = payload.into_iter().map(mu_law).collect();
            handset.heard.lock().push(Heard { at, sequence, timestamp, samples });
        }
    }
}

fn talk(handset: &Weak<Handset>, socket: &UdpSocket, server: SocketAddr) {
    // A phone has a processor to itself. Where this is refused, a loaded machine makes the line jittery.
    let _ = set_current_thread_priority(ThreadPriority::Max);
    let (began, ssrc) = (Instant::now(), fastrand::u32(..));
    for count in 0u32.. {
        std::thread::sleep((began + FRAME * count).saturating_duration_since(Instant::now()));
        let Some(handset) = handset.upgrade() else { return };
        let mut outgoing = handset.outgoing.lock();
        let mut packet = Rtp { sequence: count as u16, timestamp: count * SAMPLES as u32, ssrc, ..Rtp::default() };
        match outgoing.pop_front_if(|next| !matches!(next, Outgoing::Mark(_))) {
            Some(Outgoing::Sound(payload)) => packet.payload = payload,
            // RFC 4733 §2.5.1: every packet has the key's first timestamp, and the end packet comes three times.
            Some(Outgoing::Key(event, nth)) => {
                let [high, low] = ((nth.min(3) + 1) * SAMPLES as u16).to_be_bytes();
                packet.payload = vec![event, if nth < 3 { 10 } else { 0x8A }, high, low];
                (packet.marker, packet.payload_type) = (nth == 0, KEYS);
                packet.timestamp -= u32::from(nth) * SAMPLES as u32;
            }
            _ => packet.payload = to_mu_law(&[0; SAMPLES]),
        }
        let arriving = match &mut *handset.network.lock() {
            Some(network) => network(packet),
            None => vec![packet],
        };
        arriving.iter().for_each(|packet| drop(socket.send_to(&packet.bytes(), server)));
        while let Some(Outgoing::Mark(mark)) = outgoing.pop_front_if(|next| matches!(next, Outgoing::Mark(_))) {
            let _ = mark.send((Instant::now(), count as u16));
        }
    }
}
