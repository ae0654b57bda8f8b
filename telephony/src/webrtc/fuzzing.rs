//! What a browser sends, as a function of bytes.

use bytes::BytesMut;

use super::{channel, offer, port};

/// An offer, a message on the data channel, an ICE check, or checks over TCP.
pub fn browser(data: &[u8]) {
    channel::read(data);
    port::user_in(data);
    assert_eq!(packets(data, 1), packets(data, data.len().max(1)));
    if let Ok(negotiated) = offer::negotiate(&String::from_utf8_lossy(data), &[([127, 0, 0, 1], 9).into()]) {
        assert!(negotiated.answer.starts_with("v=0\r\n"));
    }
}

/// The packets on a connection that is read `step` bytes at a time, and whether it is left open.
fn packets(data: &[u8], step: usize) -> (Vec<BytesMut>, bool) {
    let (mut buffer, mut packets) = (BytesMut::new(), Vec::new());
    for read in data.chunks(step) {
        buffer.extend_from_slice(read);
        while let Some(packet) = port::unframe(&mut buffer) {
            let Ok(packet) = packet else { return (packets, false) };
            port::user_in(&packet);
            packets.push(packet);
        }
    }
    assert_eq!(packets.iter().map(|packet| 2 + packet.len()).sum::<usize>() + buffer.len(), data.len());
    (packets, true)
}
