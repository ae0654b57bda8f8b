//! Twilio, and the proxy between it and the server. Its signatures are made by Twilio's own SDK.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use antiphon_tests::harness::{Antiphon, Server, http_client, repository};
use antiphon_tests::mocks::sdk_python;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use url::{Url, form_urlencoded};

use crate::desk::{ms, text};
use crate::mock_stream::Stream;

const TOKEN: &str = "0123456789abcdef0123456789abcdef";
const ACCOUNT: &str = "AC00000000000000000000000000000001";
/// The proxy takes `/edge` off. Nothing ever connects to this name.
pub const PUBLIC: &str = "https://voice.test/edge";
pub const CALLER: &str = "+16175550142";

pub struct Twilio {
    /// Where the proxy sends its requests.
    pub server: SocketAddr,
    sdk: (Child, Lines<BufReader<ChildStdout>>),
    /// What its API was sent.
    requests: mpsc::UnboundedReceiver<Value>,
    /// What its API answers.
    pub status: Arc<AtomicU16>,
    /// What it signs with.
    pub token: &'static str,
    /// What the proxy adds.
    pub headers: Vec<(&'static str, &'static str)>,
}

impl Twilio {
    /// Serves the agents, with this mock as Twilio's API.
    pub async fn before(antiphon: Antiphon) -> (Self, Server) {
        let ((sent, requests), status) = (mpsc::unbounded_channel(), Arc::new(AtomicU16::new(200)));
        let answer = status.clone();
        let api = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
            let login = STANDARD.decode(&headers["authorization"].as_bytes()["Basic ".len()..]).unwrap();
            let form: Value =
                form_urlencoded::parse(body.as_bytes()).map(|(name, value)| (name, value.into_owned())).collect();
            let (url, login) = (format!("https://api.twilio.com{uri}"), String::from_utf8(login).unwrap());
            let _ =
                sent.send(json!({"method": method.as_str(), "url": url, "form": form, "login": login.split_once(':')}));
            (StatusCode::from_u16(answer.load(Ordering::Relaxed)).unwrap(), r#"{"code": 21220}"#)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(api)).into_future());

        let mut python = Command::new(sdk_python());
        python.arg(repository("tests/sdks/twilio_judge.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut python = python.kill_on_drop(true).spawn().unwrap();
        let answers = BufReader::new(python.stdout.take().unwrap()).lines();
        let server = antiphon.env("TWILIO_AUTH_TOKEN", TOKEN).args(["--twilio-api", &url]).serve().await;
        let (sdk, headers) = ((python, answers), Vec::new());
        (Self { server: server.api.address, sdk, requests, status, token: TOKEN, headers }, server)
    }

    async fn ask_sdk(&mut self, question: Value) -> Value {
        self.sdk.0.stdin.as_mut().unwrap().write_all(format!("{question}\n").as_bytes()).await.unwrap();
        serde_json::from_str(&self.sdk.1.next_line().await.unwrap().expect("the SDK answers")).unwrap()
    }

    pub async fn sign(&mut self, url: &str, form: &Value) -> String {
        text(&self.ask_sdk(json!(["sign", self.token, url, form])).await).into()
    }

    fn behind_proxy(&self, scheme: &str, url: &str) -> String {
        let url = Url::parse(url).unwrap();
        format!("{scheme}://{}{}", self.server, url[url::Position::BeforePath..].trim_start_matches("/edge"))
    }

    /// The TwiML's elements, or the status of a refusal.
    pub async fn post_signed(&mut self, url: &str, form: &Value, signature: &str) -> Result<Value, u16> {
        let fields = form.as_object().unwrap().iter().map(|(name, value)| (name, text(value)));
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = http_client().post(self.behind_proxy("http", url)).header("x-twilio-signature", signature);
        let request = self.headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let response = request.header("content-type", "application/x-www-form-urlencoded").body(body).send();
        let response = response.await.unwrap();
        if response.status() != 200 {
            return Err(response.status().as_u16());
        }
        assert_eq!(response.headers()["content-type"], "text/xml");
        Ok(self.ask_sdk(json!(["verbs", response.text().await.unwrap()])).await)
    }

    pub async fn post(&mut self, url: &str, form: Value) -> Result<Value, u16> {
        let signature = self.sign(url, &form).await;
        self.post_signed(url, &form, &signature).await
    }

    pub fn ringing(call: &str) -> Value {
        json!({"To": "+16175550100", "From": CALLER, "CallerName": "Zoë & Co", "CallSid": call, "AccountSid": ACCOUNT, "FromZip": ""})
    }

    /// A call comes in at this path of the server, and its stream is connected.
    pub async fn call(&mut self, path: &str, call: &str) -> Stream {
        let twiml = self.post(&format!("{PUBLIC}{path}"), Self::ringing(call)).await.unwrap();
        self.connect(&twiml, call).await
    }

    pub async fn connect(&mut self, twiml: &Value, call: &str) -> Stream {
        assert_eq!([&twiml[0]["verb"], &twiml[1]["verb"], &twiml[2]["verb"]], ["Connect", "Stream", "Hangup"]);
        self.stream(text(&twiml[1]["url"]), call, json!({})).await.unwrap()
    }

    /// The stream, or the status of a refusal.
    pub async fn stream(&mut self, url: &str, call: &str, parameters: Value) -> Result<Stream, u16> {
        let mut request = self.behind_proxy("ws", url.trim_end_matches('/')).into_client_request().unwrap();
        let signature = self.sign(url, &json!({})).await;
        for &(name, value) in self.headers.iter().chain([&("x-twilio-signature", &*signature)]) {
            let name: axum::http::HeaderName = name.parse().unwrap();
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let connection = TcpStream::connect(self.server).await.unwrap();
        connection.set_nodelay(true).unwrap();
        let socket = match tokio_tungstenite::client_async(request, connection).await {
            Err(Error::Http(refusal)) => return Err(refusal.status().as_u16()),
            other => other.unwrap().0,
        };
        let start = json!({
            "accountSid": ACCOUNT, "callSid": call, "streamSid": format!("MZ{:032x}", fastrand::u128(..)),
            "tracks": ["inbound"], "customParameters": parameters,
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8_000, "channels": 1},
        });
        Ok(Stream::start(socket, start))
    }

    /// The elements of the TwiML that the server next gives this call, in a request that must be just as the SDK's is.
    pub async fn update_of(&mut self, call: &str) -> Value {
        let request = tokio::time::timeout(ms(60_000), self.requests.recv()).await.unwrap().unwrap();
        let twiml = &request["form"]["Twiml"];
        assert_eq!(request, self.ask_sdk(json!(["update", ACCOUNT, TOKEN, call, twiml])).await);
        self.ask_sdk(json!(["verbs", twiml])).await
    }

    pub fn has_no_update(&self) -> bool {
        self.requests.is_empty()
    }
}
