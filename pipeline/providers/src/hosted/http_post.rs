//! One request on a warm connection, and the two cases in which it is sent again.

use std::convert::Infallible;

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use reqwest::{Body, Response};
use tokio::time::timeout;
use url::Url;

use super::event_stream::whole_body;
use super::http_pool::Lane;
use super::service::NETWORK_TIMEOUT;
use crate::ProviderError;

impl Lane<'_> {
    /// Returns a successful response, with its body unread. `with_vendor` is called whenever the request begins to
    /// wait on the service: as a connection takes it, and as it sits out a `Retry-After`.
    pub async fn post(
        &self,
        url: Url,
        content_type: &str,
        body: Bytes,
        traceparent: Option<&str>,
        with_vendor: impl Fn() + Clone + Send + Sync + 'static,
    ) -> Result<Response, ProviderError> {
        let service = self.service();
        let send = || {
            let (bytes, with_vendor) = (body.clone(), with_vendor.clone());
            // The body is first read once there is a connection to write it to.
            let stamped = futures_util::stream::once(async move {
                with_vendor();
                Ok::<_, Infallible>(bytes)
            });
            let request = self.client().post(url.clone()).header(CONTENT_TYPE, content_type);
            let mut request = request.header(CONTENT_LENGTH, body.len()).body(Body::wrap_stream(stamped));
            if let Some(parent) = traceparent.and_then(|parent| HeaderValue::try_from(parent).ok()) {
                request = request.header("traceparent", parent);
            }
            request.send()
        };
        let mut may_retry = true;
        loop {
            if service.hold.is_on() && service.hold.is_short() {
                with_vendor();
            }
            service.wait_out_hold().await?;
            let response = match send().await {
                // The server may have closed an idle connection just as we wrote to it.
                Err(error) if !error.is_connect() => send().await,
                response => response,
            };
            let response = response.map_err(|error| service.network_fault("cannot reach", &error.without_url()))?;
            if response.status().is_success() {
                return Ok(response);
            }
            let (status, headers) = (response.status(), response.headers().clone());
            let answer = timeout(NETWORK_TIMEOUT, whole_body(response)).await.unwrap_or_default();
            let invited = service.hold.note(status, &headers, &answer)
                && service.hold.is_short()
                && headers.get("x-should-retry").is_none_or(|advice| advice != "false");
            if !(invited && std::mem::take(&mut may_retry)) {
                return Err(service.rejected(status, &answer));
            }
        }
    }
}

/// A response's media type, in lower case.
pub(super) fn media_type(response: &Response) -> String {
    let header = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    header.split(';').next().unwrap_or_default().trim().to_lowercase()
}
