//! The phone's RTP and RTCP.

use tokio::net::UdpSocket;

use crate::rtp::next_datagram;
use crate::{Phone, Rtp, socket_pair};

impl Phone {
    /// Sends any bytes as RTP.
    pub async fn send_rtp(&self, bytes: &[u8]) {
        self.rtp.send_to(bytes, self.media.unwrap()).await.unwrap();
    }

    /// Sends the next packet of its stream, which lasts `ticks`.
    pub async fn speak(&mut self, payload_type: u8, payload: &[u8], ticks: u32) {
        self.send_rtp(&self.protect(Rtp { payload_type, payload: payload.to_vec(), ..self.next }.bytes())).await;
        self.next.sequence = self.next.sequence.wrapping_add(1);
        self.next.timestamp = self.next.timestamp.wrapping_add(ticks);
    }

    /// The server's next packet.
    pub async fn hear(&self) -> Rtp {
        Rtp::parse(&next_datagram(&self.rtp, false, self.server_key.as_ref()).await)
    }

    /// Sends RTCP, from its own port and to the server's unless it is `muxed` with RTP.
    pub async fn send_rtcp(&self, bytes: &[u8], muxed: bool) {
        let (media, socket) = (self.media.unwrap(), if muxed { &self.rtp } else { &self.rtcp });
        socket.send_to(&self.protect(bytes.into()), (media.ip(), media.port() + u16::from(!muxed))).await.unwrap();
    }

    /// The server's next RTCP.
    pub async fn hear_rtcp(&self, muxed: bool) -> Vec<u8> {
        next_datagram(if muxed { &self.rtp } else { &self.rtcp }, true, self.server_key.as_ref()).await
    }

    /// Takes new ports for its media, and gives back the old.
    pub async fn move_media(&mut self) -> (UdpSocket, UdpSocket) {
        let (rtp, rtcp) = socket_pair(self.rtp.local_addr().unwrap().ip()).await;
        (std::mem::replace(&mut self.rtp, rtp), std::mem::replace(&mut self.rtcp, rtcp))
    }

    fn protect(&self, plain: Vec<u8>) -> Vec<u8> {
        self.own_key.iter().fold(plain, |plain, key| key.protect(&plain))
    }
}
