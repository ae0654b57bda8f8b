//! A phone on loopback that is rung any number of times, and never answers.

use std::collections::BTreeSet;
use std::sync::Arc;

use antiphon_tests::harness::phone::{eventually, header, socket};
use parking_lot::Mutex;
use tokio::task::JoinSet;

pub struct Absentee {
    pub uri: String,
    requests: Arc<Mutex<Vec<String>>>,
    _task: JoinSet<()>,
}

pub fn response(request: &str, status: &str) -> String {
    let [via, from, to, id, cseq] = ["Via", "From", "To", "Call-ID", "CSeq"].map(|name| header(request, name));
    format!(
        "SIP/2.0 {status}\r\nVia: {via}\r\nFrom: {from}\r\nTo: {to};tag=callee\r\nCall-ID: {id}\r\nCSeq: {cseq}\r\n\
         Content-Length: 0\r\n\r\n"
    )
}

impl Absentee {
    /// It gives every INVITE this status, such as `486 Busy Here` or `180 Ringing`.
    pub async fn responding(status: &'static str) -> Self {
        let (socket, requests, mut task) = (socket().await, Arc::<Mutex<Vec<String>>>::default(), JoinSet::new());
        let (uri, kept) = (format!("sip:patient@{}", socket.local_addr().unwrap()), requests.clone());
        task.spawn(async move {
            let mut bytes = vec![0; 65_535];
            while let Ok((length, from)) = socket.recv_from(&mut bytes).await {
                let request = String::from_utf8_lossy(&bytes[..length]).into_owned();
                kept.lock().push(request.clone());
                let responses = match request.split(' ').next() {
                    Some("INVITE") => vec![response(&request, status)],
                    Some("CANCEL") => {
                        let invite = request.replace(" CANCEL\r\n", " INVITE\r\n");
                        vec![response(&request, "200 OK"), response(&invite, "487 Request Terminated")]
                    }
                    _ => Vec::new(),
                };
                for response in responses {
                    socket.send_to(response.as_bytes(), from).await.unwrap();
                }
            }
        });
        Self { uri, requests, _task: task }
    }

    /// The line of an agent's file that lets it ring this phone, and nothing else.
    pub fn allowed(&self) -> String {
        format!("calls_out.allow = ['{}']\n", self.uri)
    }

    /// The Call-IDs under which it has had requests of this method.
    pub fn calls(&self, method: &str) -> BTreeSet<String> {
        let requests = self.requests.lock();
        let of_method = requests.iter().filter(|request| request.starts_with(method));
        of_method.map(|request| header(request, "Call-ID").to_owned()).collect()
    }

    pub async fn until(&self, method: &str, calls: usize) {
        eventually(|| self.calls(method).len() >= calls).await;
    }
}
