//! What arrives on a call's ports, as a function of bytes.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use antiphon_audio::LineEvent;

use super::{Codec, Keying, MasterKey, Media, Packet, Payload, Reports, Sending, Srtp, Stream, Suite, is_rtcp};

/// A byte that chooses the call's first codec, and then datagrams: each after its delay in milliseconds and its length,
/// in a byte each. They go through SRTP, RTCP, the keypad, the jitter buffer and the codecs.
pub fn rtp(data: &[u8]) {
    static MEDIA: LazyLock<Media> = LazyLock::new(Media::start);
    let Some((&choice, mut data)) = data.split_first() else { return };
    let codec = Codec::ALL[usize::from(choice) % Codec::ALL.len()];
    let (mut stream, mut line) = Stream::open(&MEDIA, codec);
    for (payload_type, codec) in [111, 9, 0, 8].into_iter().zip(Codec::ALL) {
        stream.accept(payload_type, Payload::Sound(codec));
    }
    stream.accept(101, Payload::Keys);
    let keying = Keying { suite: Suite::Tag32, key: MasterKey([choice; 30]), identifier_length: 0 };
    let (mut sender, mut receiver) = (Srtp::new(keying.clone()), Srtp::new(keying));
    let (mut now, mut sending) = (Instant::now(), Sending::default());
    let (mut reports, mut heard_until, mut written) = (Reports::new(now, 1), None, Vec::new());

    while let Some((&[delay, length], rest)) = data.split_first_chunk() {
        let datagram;
        (datagram, data) = rest.split_at(usize::from(length).min(rest.len()));
        now += Duration::from_millis(delay.into());
        stream.poll(now);
        receiver.unprotect(&mut datagram.to_vec(), None);
        if is_rtcp(datagram) {
            receiver.unprotect_rtcp(datagram);
            reports.parse(datagram).into_iter().for_each(|report| reports.read(now, &report, sending, 8000));
            reports.next(now, sending, stream.jitter(), 8000).write(reports.name(), false, &mut written);
            assert!(reports.parse(&written).is_some());
        } else if let Some(packet) = Packet::parse(datagram) {
            let mut protected = datagram.to_vec();
            if sender.protect(&mut protected).is_some() {
                let length = receiver.unprotect(&mut protected, None);
                assert!(length.is_none_or(|length| protected[..length] == *datagram));
            }
            sending.count(now, &packet);
            reports.count(&packet);
            stream.receive(now, &packet);
        }
        while let Ok(event) = line.events.try_recv() {
            if let LineEvent::Heard(heard) = event {
                assert!(heard_until.replace(heard.ends_at) <= Some(heard.ends_at) && !heard.frame.samples().is_empty());
            }
        }
    }
}
