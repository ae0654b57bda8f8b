//! The receiving end of OTLP, over HTTP and gRPC.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use prost::Message;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::transport::server::TcpIncoming;

use super::{Protocol, Span, spans};

const MAX_BATCH_BYTES: usize = 16 << 20;

/// Hands each batch of spans to a function, until it is dropped.
pub struct Receiver {
    http: SocketAddr,
    grpc: SocketAddr,
    _servers: JoinSet<()>,
}

#[derive(Clone)]
struct Sink(Arc<dyn Fn(Vec<Span>) + Send + Sync>);

impl Receiver {
    /// Listens on the two addresses.
    pub async fn bind(
        http: SocketAddr,
        grpc: SocketAddr,
        sink: impl Fn(Vec<Span>) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let sink = Sink(Arc::new(sink));
        let (posts, calls) = (TcpListener::bind(http).await?, TcpListener::bind(grpc).await?);
        let (http, grpc) = (posts.local_addr()?, calls.local_addr()?);
        let routes = Router::new()
            .route("/v1/traces", post(on_post))
            .layer(DefaultBodyLimit::max(MAX_BATCH_BYTES))
            .with_state(sink.clone());
        let service = TraceServiceServer::new(sink).max_decoding_message_size(MAX_BATCH_BYTES);
        let grpc_server = tonic::transport::Server::builder().serve_with_incoming(service, TcpIncoming::from(calls));
        let mut servers = JoinSet::new();
        servers.spawn(async move { axum::serve(posts, routes).await.expect("the HTTP receiver runs") });
        servers.spawn(async move { grpc_server.await.expect("the gRPC receiver runs") });
        Ok(Self { http, grpc, _servers: servers })
    }

    /// Listens on loopback.
    pub async fn on_free_ports(sink: impl Fn(Vec<Span>) + Send + Sync + 'static) -> Self {
        let any = (Ipv4Addr::LOCALHOST, 0).into();
        Self::bind(any, any, sink).await.expect("loopback has free ports")
    }

    /// The variables that make a server export here, with little delay.
    pub fn environment(&self, protocol: Protocol) -> Vec<(&'static str, String)> {
        let (name, address) = match protocol {
            Protocol::Http => ("http/protobuf", self.http),
            Protocol::Grpc => ("grpc", self.grpc),
        };
        vec![
            ("OTEL_SDK_DISABLED", "false".to_owned()),
            ("OTEL_TRACES_EXPORTER", "otlp".to_owned()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", name.to_owned()),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{address}")),
            ("OTEL_BSP_SCHEDULE_DELAY", "100".to_owned()),
        ]
    }
}

async fn on_post(State(sink): State<Sink>, body: Bytes) -> Response {
    match ExportTraceServiceRequest::decode(body) {
        Ok(request) => {
            sink.0(spans::read(request));
            ([(CONTENT_TYPE, "application/x-protobuf")], ExportTraceServiceResponse::default().encode_to_vec())
                .into_response()
        }
        Err(error) => (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    }
}

#[tonic::async_trait]
impl TraceService for Sink {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        self.0(spans::read(request.into_inner()));
        Ok(ExportTraceServiceResponse::default().into())
    }
}
