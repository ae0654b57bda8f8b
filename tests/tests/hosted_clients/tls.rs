//! The clients over real TLS, through a front that passes what it decrypts to the mocks.

use std::sync::Arc;

use antiphon_tests::harness::{Antiphon, speech};
use antiphon_tests::mocks::Vendors;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::calls::{agent, steady_vendors};

struct Front {
    port: u16,
    certificate: String,
    /// Whether each connection chose HTTP/2.
    connections: Arc<Mutex<Vec<bool>>>,
}

async fn front(behind: String) -> Front {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated, reason = "it is what the clients use")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut config = builder.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let (acceptor, listener) = (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let front = Front {
        port: listener.local_addr().unwrap().port(),
        certificate: made.cert.pem(),
        connections: Arc::default(),
    };
    let connections = front.connections.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (accepting, connections, behind) = (acceptor.accept(stream), connections.clone(), behind.clone());
            tokio::spawn(async move {
                let mut outer = accepting.await?;
                connections.lock().push(outer.get_ref().1.alpn_protocol() == Some(b"h2"));
                tokio::io::copy_bidirectional(&mut outer, &mut TcpStream::connect(behind).await?).await
            });
        }
    });
    front
}

#[tokio::test]
async fn calls_share_one_http_2_connection_and_sockets_work_over_tls() {
    let vendors = steady_vendors().await;
    let behind = vendors.llm_url().split('/').nth(2).unwrap().to_owned();
    let front = front(behind.clone()).await;
    let file = agent(&vendors, "anthropic", "elevenlabs")
        .replace(&format!("://{behind}"), &format!("s://127.0.0.1:{}", front.port));
    let antiphon = Antiphon::agent(&file);
    let trusted = antiphon.folder().join("trusted.pem");
    std::fs::write(&trusted, &front.certificate).unwrap();
    let server = antiphon.env("SSL_CERT_FILE", trusted).env("RUST_LOG", "trace").serve().await;

    let call = async || server.dial("agent").await.exchange(&speech::recording("hello-world")).await;
    let (first, second) = tokio::join!(call(), call());
    assert!([first, second].iter().all(|turn| turn["agent_text"] == "We open at eight on weekdays."));
    assert!(vendors.seen().llm_requests.iter().all(|request| request.warm));
    assert_eq!(front.connections.lock().iter().filter(|&&is_http_2| is_http_2).count(), 1);
    assert_eq!(server.stderr().lines().find(|line| line.contains(Vendors::KEY)), None);
}
