//! Calls that we place, in G.711 as a telephone would. Each has a SIP socket of its own.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use antiphon_audio::{EndCause, Line};
use rsipstack::dialog::authenticate::Credential;
use rsipstack::dialog::dialog_layer::DialogLayer;
use rsipstack::dialog::invitation::InviteOption;
use rsipstack::dialog::invite_dialog::InviteDialog;
use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::uri::ParamsExt;
use rsipstack::sip::{Header, Host, HostWithPort, Method, Scheme, StatusCode, StatusCodeKind, Transport, Uri};
use rsipstack::transaction::TransactionReceiver;
use rsipstack::transaction::endpoint::EndpointBuilder;
use rsipstack::transaction::transaction::Transaction;
use rsipstack::transport::transport_layer::DomainResolver;
use rsipstack::transport::udp::UdpConnection;
use rsipstack::transport::{SipAddr, TransportLayer};
use tokio::net::UdpSocket;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::liveness::Verdict;
use super::media_leg::{MediaLeg, Ports};
use super::reply::PRODUCT;
use super::sdp::{Local, Remote};
use crate::Media;
use crate::media::Codec;

const DEFAULT_PORT: u16 = 5060;
/// How long a BYE is waited for.
const FAREWELL: Duration = Duration::from_secs(2);

/// Whom to call: `sip:[USER@]HOST[:PORT][;transport=tcp]`. A host's name is looked up as an address, not by SRV.
#[derive(Clone, Debug)]
pub struct SipTarget(Uri);

impl FromStr for SipTarget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected an address such as sip:agent@127.0.0.1:5060";
        let uri = Uri::from_str(text).map_err(|_| EXPECTED)?;
        let has_host = !matches!(&uri.host_with_port.host, Host::Domain(name) if name.0.is_empty());
        let fits_a_header = text.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>\"".contains(&byte));
        match (&uri.scheme, uri.transport()) {
            _ if !has_host || !fits_a_header => Err(EXPECTED),
            (Some(Scheme::Sip), None | Some(Transport::Udp | Transport::Tcp)) => Ok(Self(uri)),
            (Some(Scheme::Sip | Scheme::Sips), _) => Err("only UDP and TCP can be dialled"),
            _ => Err(EXPECTED),
        }
    }
}

/// A call to place.
#[derive(Clone)]
pub struct Dial {
    /// Whom to call.
    pub target: SipTarget,
    /// The user that calls, and answers a digest challenge.
    pub user: String,
    /// That user's password.
    pub password: Option<String>,
    /// How long the call may ring.
    pub patience: Duration,
}

/// Why a call was not set up.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// A name did not resolve, or a socket failed.
    #[error("cannot reach {0}: {1}")]
    Unreachable(String, String),
    /// There was no final response in time.
    #[error("no answer from {0}")]
    NoAnswer(String),
    /// The final response was not a 2xx.
    #[error("the call was refused with {0}")]
    Refused(String),
    /// The answer's SDP is of no use.
    #[error("the call was answered with {0}")]
    BadAnswer(String),
}

impl Dial {
    /// Places the call, and gives its Call-ID and its line, on which the far end has the caller's place.
    pub async fn call(&self, media: &Media) -> Result<(String, Line), DialError> {
        let SipTarget(target) = &self.target;
        let name = target.host_with_port.to_string();
        let unreachable = |cause: &dyn std::fmt::Display| DialError::Unreachable(name.clone(), cause.to_string());
        let ip = route_to(&target.host_with_port).await.map_err(|cause| unreachable(&cause))?;
        let ports = Ports::open(ip).await.map_err(|cause| unreachable(&cause))?;

        let stop = CancellationToken::new();
        let socket = UdpConnection::create_connection((ip, 0).into(), None, Some(stop.child_token()));
        let layer = TransportLayer::new_with_domain_resolver(stop.clone(), Box::new(SystemLookups));
        layer.add_transport(socket.await.map_err(|cause| unreachable(&cause))?.into());
        let mut builder = EndpointBuilder::new();
        let endpoint = builder.with_user_agent(PRODUCT).with_transport_layer(layer).with_cancel_token(stop.clone());
        let endpoint = endpoint.build();
        let requests = endpoint.incoming_transactions().expect("they are taken only here");
        let dialogs = DialogLayer::new(endpoint.inner.clone());
        tokio::spawn(async move { endpoint.serve().await });
        let sockets = stop.drop_guard();

        let contact =
            dialogs.build_local_contact(Some(self.user.clone()), None).map_err(|cause| unreachable(&cause))?;
        let (local, offer) = Local::offering_g711((ip, ports.number).into());
        let call_id = format!("{:032x}", fastrand::u128(..));
        let credential = |password| Credential { username: self.user.clone(), password, ..Credential::default() };
        let invite = InviteOption {
            caller: contact.clone(),
            callee: target.clone(),
            contact: contact.clone(),
            offer: Some(offer.into_bytes()),
            credential: self.password.clone().map(credential),
            call_id: Some(call_id.clone()),
            ..InviteOption::default()
        };
        let (states, _unread) = dialogs.new_dialog_state_channel();
        let Ok(outcome) = timeout(self.patience, dialogs.do_invite(invite, states)).await else {
            // The CANCEL of a ringing call still has to leave.
            tokio::spawn(async move {
                tokio::time::sleep(FAREWELL).await;
                drop(sockets);
            });
            return Err(DialError::NoAnswer(name));
        };
        let (dialog, response) = outcome.map_err(|cause| unreachable(&cause))?;
        let response = response.ok_or_else(|| DialError::NoAnswer(name.clone()))?;
        if response.status_code.kind() != StatusCodeKind::Successful {
            return Err(DialError::Refused(response.status_code.to_string()));
        }
        let remote = match Remote::parse(&response.body) {
            Ok(remote) if remote.codec != Codec::Opus => remote,
            unusable => {
                let _ = timeout(FAREWELL, dialog.bye()).await;
                let cause = unusable.map_or_else(|cause| cause.to_string(), |_| "Opus, which was not offered".into());
                return Err(DialError::BadAnswer(cause));
            }
        };
        let (leg, line) = MediaLeg::start(media, ports, remote);
        tokio::spawn(Placed { dialog, call_id: call_id.clone(), contact, local, leg }.run(requests, sockets));
        Ok((call_id, line))
    }
}

struct Placed {
    dialog: InviteDialog,
    call_id: String,
    contact: Uri,
    local: Local,
    leg: MediaLeg,
}

impl Placed {
    async fn run(mut self, mut requests: TransactionReceiver, _sockets: DropGuard) {
        let line = self.leg.line().clone();
        let cause = loop {
            tokio::select! {
                verdict = self.leg.carry() => match verdict {
                    Verdict::Gone => break EndCause::MediaTimeout,
                    // An agent may send nothing while it listens, and whoever dialled decides how long to wait.
                    Verdict::Probe(_) => self.leg.saw_signalling(),
                },
                () = line.hang_up_asked() => break EndCause::AgentHungUp,
                Some(request) = requests.recv() => {
                    if self.respond(request).await == Some(Method::Bye) {
                        return self.leg.end(EndCause::CallerHungUp);
                    }
                }
            }
        };
        let _ = timeout(FAREWELL, self.dialog.bye()).await;
        self.leg.end(cause);
    }

    /// Gives the method of a request that it accepted.
    async fn respond(&mut self, mut transaction: Transaction) -> Option<Method> {
        let request = &transaction.original;
        let method = request.method;
        let is_ours = request.header_value("Call-ID").as_ref() == Some(&self.call_id);
        let (status, description) = match method {
            Method::Ack => return None,
            _ if !is_ours => (StatusCode::CallTransactionDoesNotExist, None),
            Method::Invite if request.body.is_empty() => {
                (StatusCode::OK, Some(self.local.offer(Some(self.leg.remote()))))
            }
            Method::Invite | Method::Update if !request.body.is_empty() => match Remote::parse(&request.body) {
                Ok(remote) => {
                    let answer = self.local.answer(&remote);
                    self.leg.update(remote);
                    (StatusCode::OK, Some(answer))
                }
                Err(_) => (StatusCode::NotAcceptableHere, None),
            },
            Method::Bye | Method::Update | Method::Options | Method::Info | Method::Notify => (StatusCode::OK, None),
            _ => (StatusCode::NotImplemented, None),
        };
        let accepted = status == StatusCode::OK;
        let mut headers = vec![Header::Contact(format!("<{}>", self.contact).into())];
        headers.extend(description.is_some().then(|| Header::ContentType("application/sdp".into())));
        let _ = transaction.reply_with(status, headers, description.map(String::into_bytes)).await;
        // The transaction repeats its response for as long as it is read.
        tokio::spawn(timeout(FAREWELL, async move { while transaction.receive().await.is_some() {} }));
        accepted.then_some(method)
    }
}

async fn look_up(host: &HostWithPort) -> std::io::Result<SocketAddr> {
    let port = host.port.map_or(DEFAULT_PORT, u16::from);
    match &host.host {
        Host::IpAddr(ip) => Ok((*ip, port).into()),
        Host::Domain(name) => {
            let addresses = tokio::net::lookup_host((name.0.as_str(), port)).await?;
            addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| std::io::ErrorKind::NotFound.into())
        }
    }
}

/// Our address on the way to `host`. Connecting a UDP socket sends nothing.
async fn route_to(host: &HostWithPort) -> std::io::Result<IpAddr> {
    let address = look_up(host).await?;
    let any = if address.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(address).await?;
    Ok(socket.local_addr()?.ip())
}

struct SystemLookups;

#[async_trait::async_trait]
impl DomainResolver for SystemLookups {
    async fn resolve(&self, target: &SipAddr) -> rsipstack::Result<SipAddr> {
        let address = look_up(&target.addr).await;
        let address = address.map_err(|cause| rsipstack::Error::DnsResolutionError(format!("{target}: {cause}")))?;
        Ok(SipAddr { r#type: target.r#type, addr: address.into() })
    }
}
