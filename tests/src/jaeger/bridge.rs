//! Lets a Jaeger from before OTLP take our spans.

use std::net::SocketAddr;
use std::sync::Arc;

use reqwest::header::CONTENT_TYPE;
use tokio::sync::mpsc;

use super::thrift;
use crate::collector::Span;

/// When this many batches are waiting for Jaeger, new ones are dropped.
const BATCHES: usize = 256;

/// Posts to Jaeger's Thrift port. Links become `FOLLOWS_FROM` references, as they do in Jaeger's own OTLP receiver.
pub(super) fn to(jaeger: SocketAddr) -> impl Fn(Vec<Span>) + Send + Sync + 'static {
    let (queue, mut batches) = mpsc::channel::<Vec<Span>>(BATCHES);
    let (client, url) = (crate::harness::http_client(), format!("http://{jaeger}/api/traces"));
    tokio::spawn(async move {
        while let Some(batch) = batches.recv().await {
            for spans in batch.chunk_by(|one, next| Arc::ptr_eq(&one.resource, &next.resource)) {
                let body = thrift::batch(&spans[0].resource, spans);
                let sent = client.post(&url).header(CONTENT_TYPE, "application/x-thrift").body(body).send().await;
                if let Err(error) = sent.and_then(reqwest::Response::error_for_status) {
                    eprintln!("Jaeger did not take {} spans: {error}", spans.len());
                }
            }
        }
    });
    move |batch| {
        if queue.try_send(batch).is_err() {
            eprintln!("Jaeger is too far behind, so a batch of spans was dropped");
        }
    }
}
