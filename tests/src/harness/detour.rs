//! Makes a loopback server seem far away.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// A TCP relay that holds back all that the server sends. It stops when it is dropped.
pub struct Detour {
    /// The server's URL, by way of the relay.
    pub url: String,
    _relaying: JoinSet<()>,
}

impl Detour {
    /// `url` names its server by address and port.
    pub async fn to(url: &str, delay: Duration) -> Self {
        let server = url.split('/').nth(2).expect("a URL").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = url.replace(&server, &listener.local_addr().expect("a bound port").to_string());
        let mut _relaying = JoinSet::new();
        _relaying.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, server.clone(), delay));
            }
        });
        Self { url, _relaying }
    }
}

async fn relay(mut client: TcpStream, server: String, delay: Duration) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let answers = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_server.read(&mut buffer).await? {
            tokio::time::sleep(delay).await;
            to_client.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        result = answers => result,
        result = tokio::io::copy(&mut from_client, &mut to_server) => result.map(drop),
    }
}
