//! The far end of a WebRTC call: a full ICE agent that makes the offer, as a browser does.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use antiphon_phone::{socket, soon};
use bytes::{Buf, BytesMut};
use rtc::data_channel::RTCDataChannelId;
use rtc::ice::mdns::MulticastDnsMode;
use rtc::ice::network_type::NetworkType;
use rtc::media_stream::MediaStreamTrack;
use rtc::peer_connection::configuration::media_engine::{MIME_TYPE_OPUS, MediaEngine};
use rtc::peer_connection::configuration::setting_engine::SettingEngineBuilder;
use rtc::peer_connection::event::{RTCDataChannelEvent, RTCPeerConnectionEvent};
use rtc::peer_connection::message::RTCMessage;
use rtc::peer_connection::sdp::RTCSessionDescription;
use rtc::peer_connection::transport::RTCIceCandidateInit;
use rtc::peer_connection::{RTCPeerConnection, RTCPeerConnectionBuilder};
use rtc::rtp;
use rtc::rtp_transceiver::RTCRtpSenderId;
use rtc::rtp_transceiver::rtp_sender::{
    RTCRtpCodec, RTCRtpCodecParameters, RTCRtpCodingParameters, RTCRtpEncodingParameters, RtpCodecKind,
};
use rtc::sansio::Protocol;
use rtc::shared::{TaggedBytesMut, TransportContext, TransportProtocol};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Firefox's number for Opus, which is not the usual 111.
const OPUS: u8 = 109;
const SSRC: u32 = 77;

enum Path {
    Udp(UdpSocket),
    Tcp(TcpStream, BytesMut),
}

impl Path {
    async fn send(&mut self, packet: &[u8]) {
        match self {
            Self::Udp(socket) => _ = socket.send(packet).await,
            Self::Tcp(stream, _) => {
                _ = stream.write_all(&[&(packet.len() as u16).to_be_bytes(), packet].concat()).await
            }
        }
    }

    /// It is safe to cancel.
    async fn receive(&mut self) -> Option<BytesMut> {
        match self {
            Self::Udp(socket) => {
                let mut packet = BytesMut::with_capacity(2048);
                socket.recv_buf(&mut packet).await.ok().map(|_| packet)
            }
            Self::Tcp(stream, unread) => loop {
                let length = unread.first_chunk().map(|&length| usize::from(u16::from_be_bytes(length)));
                if let Some(length) = length.filter(|length| unread.len() >= 2 + length) {
                    unread.advance(2);
                    return Some(unread.split_to(length));
                }
                stream.read_buf(unread).await.ok().filter(|&read| read > 0)?;
            },
        }
    }
}

/// A peer that has made its offer.
pub struct Offerer {
    pub offer: String,
    connection: RTCPeerConnection,
    sender: RTCRtpSenderId,
    path: Path,
    transport: TransportContext,
}

enum Command {
    Speak(u16, Vec<u8>),
    Say(String),
    Close,
}

/// A peer whose data channel is open. Dropping it makes it vanish without a word.
pub struct Browser {
    commands: UnboundedSender<Command>,
    payloads: UnboundedReceiver<Vec<u8>>,
    messages: UnboundedReceiver<String>,
    /// The number of its next packet.
    pub sequence: u16,
}

impl Offerer {
    /// It can reach `server` by this protocol alone.
    pub async fn new(server: SocketAddr, transport_protocol: TransportProtocol) -> Self {
        let (local_addr, path, kind) = if transport_protocol == TransportProtocol::UDP {
            let socket = socket().await;
            socket.connect(server).await.unwrap();
            (socket.local_addr().unwrap(), Path::Udp(socket), ("udp", ""))
        } else {
            let stream = TcpStream::connect(server).await.unwrap();
            stream.set_nodelay(true).unwrap();
            (stream.local_addr().unwrap(), Path::Tcp(stream, BytesMut::new()), ("tcp", " tcptype active"))
        };
        let codec =
            RTCRtpCodec { mime_type: MIME_TYPE_OPUS.into(), clock_rate: 48_000, channels: 2, ..Default::default() };
        let mut codecs = MediaEngine::default();
        let opus = RTCRtpCodecParameters { rtp_codec: codec.clone(), payload_type: OPUS };
        codecs.register_codec(opus, RtpCodecKind::Audio).unwrap();
        let settings = SettingEngineBuilder::new()
            .with_multicast_dns_mode(MulticastDnsMode::Disabled)
            .with_network_types(vec![NetworkType::Udp4, NetworkType::Tcp4]);
        let builder = RTCPeerConnectionBuilder::new().with_setting_engine(settings.build()).with_media_engine(codecs);
        let mut connection = builder.build(Instant::now()).unwrap();

        let rtp_coding_parameters = RTCRtpCodingParameters { ssrc: Some(SSRC), ..Default::default() };
        let encodings = vec![RTCRtpEncodingParameters { rtp_coding_parameters, codec, ..Default::default() }];
        let track = MediaStreamTrack::new("tab".into(), "mic".into(), "mic".into(), RtpCodecKind::Audio, encodings);
        let sender = connection.add_track(track).unwrap();
        connection.create_data_channel("events", None).unwrap();
        let candidate =
            format!("candidate:1 1 {} 2113937151 127.0.0.1 {} typ host{}", kind.0, local_addr.port(), kind.1);
        connection.add_local_candidate(RTCIceCandidateInit { candidate, ..Default::default() }).unwrap();
        let offer = connection.create_offer(None).unwrap();
        connection.set_local_description(Instant::now(), offer).unwrap();
        let transport = TransportContext { local_addr, peer_addr: server, transport_protocol, ecn: None };
        Self { offer: connection.local_description().unwrap().sdp, connection, sender, path, transport }
    }

    pub async fn connect(mut self, answer: String) -> Browser {
        self.connection.set_remote_description(Instant::now(), RTCSessionDescription::answer(answer).unwrap()).unwrap();
        let (commands, commanded) = unbounded_channel();
        let ((heard, payloads), (told, messages)) = (unbounded_channel(), unbounded_channel());
        tokio::spawn(self.run(commanded, heard, told));
        let mut browser = Browser { commands, payloads, messages, sequence: 0 };
        assert_eq!(browser.message().await, "open");
        browser
    }

    async fn run(
        mut self,
        mut commands: UnboundedReceiver<Command>,
        heard: UnboundedSender<Vec<u8>>,
        told: UnboundedSender<String>,
    ) -> Option<()> {
        let mut channel = None;
        loop {
            while let Some(packet) = self.connection.poll_write() {
                self.path.send(&packet.message).await;
            }
            while let Some(event) = self.connection.poll_event() {
                if let RTCPeerConnectionEvent::OnDataChannel(RTCDataChannelEvent::OnOpen(id)) = event {
                    channel = Some(id);
                    told.send("open".into()).ok()?;
                }
            }
            while let Some(read) = self.connection.poll_read() {
                match read.message {
                    RTCMessage::RtpPacket(_, packet) => heard.send(packet.payload.to_vec()).ok()?,
                    RTCMessage::DataChannelMessage(_, said) => {
                        told.send(String::from_utf8(said.data.into()).ok()?).ok()?
                    }
                    _ => {}
                }
            }
            let wake = self.connection.poll_timeout().unwrap_or_else(|| Instant::now() + Duration::from_secs(1));
            tokio::select! {
                message = self.path.receive() => {
                    let packet = TaggedBytesMut { now: Instant::now(), transport: self.transport, message: message? };
                    let _ = self.connection.handle_read(packet);
                }
                command = commands.recv() => self.obey(command?, channel?),
                () = tokio::time::sleep_until(wake.into()) => drop(self.connection.handle_timeout(Instant::now())),
            }
        }
    }

    fn obey(&mut self, command: Command, channel: RTCDataChannelId) {
        match command {
            Command::Speak(sequence_number, payload) => {
                let timestamp = u32::from(sequence_number) * 960;
                let header = rtp::Header {
                    version: 2,
                    payload_type: OPUS,
                    sequence_number,
                    timestamp,
                    ssrc: SSRC,
                    ..Default::default()
                };
                let packet = rtp::Packet { header, payload: payload.into() };
                self.connection.rtp_sender(self.sender).unwrap().write_rtp(Instant::now(), packet).unwrap();
            }
            Command::Say(text) => {
                self.connection.data_channel(channel).unwrap().send_text(Instant::now(), text).unwrap()
            }
            Command::Close => self.connection.close().unwrap(),
        }
    }
}

impl Browser {
    /// Sends 20 ms of Opus.
    pub fn speak(&mut self, payload: Vec<u8>) {
        self.command(Command::Speak(self.sequence, payload));
        self.sequence += 1;
    }

    /// Sends text on the data channel.
    pub fn say(&self, text: impl Into<String>) {
        self.command(Command::Say(text.into()));
    }

    /// Closes the connection, as a tab that is closed does.
    pub fn close(&self) {
        self.command(Command::Close);
    }

    /// The next Opus payload from the server.
    pub async fn payload(&mut self) -> Vec<u8> {
        soon(self.payloads.recv()).await.unwrap()
    }

    /// The next message on the data channel.
    pub async fn message(&mut self) -> String {
        soon(self.messages.recv()).await.unwrap()
    }

    fn command(&self, command: Command) {
        assert!(self.commands.send(command).is_ok(), "the connection has closed");
    }
}
