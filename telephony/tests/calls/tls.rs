//! TLS in both directions, and IPv6.

use std::path::PathBuf;

use antiphon_audio::{EndCause, Line};
use antiphon_phone::{PCMU, Phone, header, soon};
use antiphon_telephony::{CallOut, DialError, Encryption, TlsIdentity, TlsTrust};
use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};
use tempfile::TempDir;

use crate::agent::{Server, ending, hear_tone, play_tone};
use crate::dns::{serve_zone, service};

/// `authority.pem`, and for `name` the files `signed.pem`, `self-signed.pem` and `key.pem`.
struct Certificates(TempDir);

impl Certificates {
    fn new(name: &str) -> Self {
        let (folder, key, authority_key) =
            (TempDir::new().unwrap(), KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::OrganizationName, "Authority");
        let signed = CertificateParams::new([name.into()]).unwrap();
        let signed = signed.signed_by(&key, &Issuer::from_params(&authority, &authority_key)).unwrap();
        for (file, text) in [
            ("authority.pem", authority.self_signed(&authority_key).unwrap().pem()),
            ("signed.pem", format!("\u{feff}{}", signed.pem().replace('\n', "\r\n"))),
            ("self-signed.pem", authority.self_signed(&key).unwrap().pem()),
            ("key.pem", key.serialize_pem()),
        ] {
            std::fs::write(folder.path().join(file), text).unwrap();
        }
        Self(folder)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    async fn serve(&self, certificate: &str) -> (Server, String) {
        let identity = TlsIdentity::read(&self.path(certificate), &self.path("key.pem")).unwrap();
        let server = Server::with(|config| config.tls = Some((config.address, identity))).await;
        let target = format!("sips:desk@{}", server.listener.tls_addr().unwrap());
        (server, target)
    }

    async fn trusting(&self, file: &str) -> Server {
        Server::with(|config| config.trust = TlsTrust::read(&self.path(file)).unwrap()).await
    }
}

/// Calls `far`, and checks that sound goes both ways. Gives our line and theirs.
async fn talk(near: &Server, far: &mut Server, target: &str) -> (Line, Line) {
    let call = near.dial(CallOut::to(target));
    let mut theirs = far.accept().await.answer().await.unwrap();
    let mut ours = soon(call).await.unwrap().unwrap();
    play_tone(&ours, 1, 500);
    play_tone(&theirs, 1, 500);
    hear_tone(&mut ours).await;
    hear_tone(&mut theirs).await;
    (ours, theirs)
}

#[tokio::test]
async fn a_call_over_tls_has_srtp_and_either_end_may_hang_up() {
    let certificates = Certificates::new("127.0.0.1");
    let ((mut far, target), near) =
        (certificates.serve("signed.pem").await, certificates.trusting("authority.pem").await);
    for we_hang_up in [true, false] {
        let (ours, theirs) = talk(&near, &mut far, &target).await;
        let (first, mut other) = if we_hang_up { (ours, theirs) } else { (theirs, ours) };
        first.hang_up();
        let ending = ending(&mut other).await;
        assert!(ending.cause == EndCause::CallerHungUp && ending.quality.encryption.is_some());
    }
}

#[tokio::test]
async fn a_certificate_for_another_name_or_from_another_authority_is_refused() {
    let (right_name, wrong_name) = (Certificates::new("127.0.0.1"), Certificates::new("other.test"));
    for served in [&right_name, &wrong_name] {
        let (_far, target) = served.serve("signed.pem").await;
        let near = wrong_name.trusting("authority.pem").await;
        let outcome = near.dial(CallOut::to(target));
        let error = soon(outcome).await.unwrap().err().unwrap();
        assert!(matches!(&error, DialError::Unreachable(_, cause) if cause.contains("is not trusted")), "{error}");
    }
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_only_when_it_is_itself_named() {
    let certificates = Certificates::new("other.test");
    let (mut far, target) = certificates.serve("self-signed.pem").await;
    let wary = certificates.trusting("authority.pem").await;
    assert!(matches!(wary.dial(CallOut::to(&target)).await.unwrap(), Err(DialError::Unreachable(..))));
    talk(&certificates.trusting("self-signed.pem").await, &mut far, &target).await;
}

#[tokio::test]
async fn behind_srv_the_certificate_must_name_the_domain_and_not_the_records_host() {
    for (name, state) in [("carrier.test", "reachable"), ("edge.carrier.test", "failed")] {
        let certificates = Certificates::new(name);
        let (far, _) = certificates.serve("signed.pem").await;
        let dns = serve_zone(service("_sips._tcp.carrier.test", 1, far.listener.tls_addr().unwrap().port())).await;
        let mut near = Server::with(|config| {
            config.trust = TlsTrust::read(&certificates.path("authority.pem")).unwrap();
            config.name_servers.push(dns);
            config.trunks.push("sips:carrier.test".parse().unwrap());
        })
        .await;
        assert!(near.trunk_is(state).await.cause.is_none_or(|cause| cause.contains("is not trusted")));
    }
}

#[tokio::test]
async fn plain_audio_and_sips_over_udp_are_refused_where_they_should_be() {
    let server = Server::with(|config| config.encryption = Encryption::Required).await;
    let mut phone = server.phone().await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    phone.expect(488).await;
    phone.request_but("INVITE", "", "INVITE sip:", "INVITE sips:").await;
    phone.expect(416).await;
}

#[test]
fn a_wrong_file_is_named() {
    let (ours, other) = (Certificates::new("a.test"), Certificates::new("a.test"));
    for (chain, key, cause) in [
        (ours.path("none.pem"), ours.path("key.pem"), "cannot read"),
        (ours.path("key.pem"), ours.path("key.pem"), "key.pem holds no certificate"),
        (ours.path("signed.pem"), ours.path("signed.pem"), "signed.pem holds no unencrypted private key"),
        (ours.path("signed.pem"), other.path("key.pem"), "cannot be used with the certificate"),
    ] {
        let error = TlsIdentity::read(&chain, &key).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn calls_go_both_ways_over_ipv6() {
    let on_ipv6 = async || Server::with(|config| config.address = "[::1]:0".parse().unwrap()).await;
    let (near, mut far) = (on_ipv6().await, on_ipv6().await);
    for transport in ["udp", "tcp"] {
        let target = format!("sip:desk@{};transport={transport}", far.listener.local_addr());
        let (mut ours, theirs) = talk(&near, &mut far, &target).await;
        theirs.hang_up();
        assert_eq!(ending(&mut ours).await.cause, EndCause::CallerHungUp);
    }
}

#[tokio::test]
async fn a_listener_on_both_versions_gives_an_ipv4_caller_ipv4_addresses() {
    let mut server = Server::with(|config| config.address = "[::]:0".parse().unwrap()).await;
    let address = ([127, 0, 0, 1], server.listener.local_addr().port()).into();
    for mut phone in [Phone::udp(address).await, Phone::tcp(address).await] {
        let offer = phone.sdp(PCMU);
        let (mut line, answer) = server.connect(&mut phone, &offer).await;
        assert!(header(&answer, "Contact").contains(&address.to_string()) && !answer.contains("ffff:"), "{answer}");
        phone.speak_tone(0).await;
        hear_tone(&mut line).await;
        line.hang_up();
        phone.expect_request("BYE").await;
    }
}
