//! An error in OpenAI's form, which its clients turn into exceptions.

use antiphon_runtime::TextError;
use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::Problem;

#[derive(Serialize, ToSchema)]
pub(super) struct ChatError {
    #[schema(inline)]
    error: Cause,
}

#[derive(Serialize, ToSchema)]
struct Cause {
    message: String,
    r#type: &'static str,
    param: Option<&'static str>,
    code: &'static str,
}

pub(in crate::http) struct Refusal {
    status: StatusCode,
    code: &'static str,
    message: String,
    /// In seconds.
    retry_after: Option<u64>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string(), retry_after: None }
    }

    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub(super) fn unavailable(message: impl ToString) -> Self {
        Self { retry_after: Some(5), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message) }
    }

    pub(super) fn body(&self) -> ChatError {
        let kind = match self.status.as_u16() {
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        ChatError { error: Cause { message: self.message.clone(), r#type: kind, param: None, code: self.code } }
    }
}

/// A body that came too slowly, or was too large.
impl From<Problem> for Refusal {
    fn from(Problem { status, error }: Problem) -> Self {
        Self::new(status, if status == StatusCode::REQUEST_TIMEOUT { "timeout" } else { "too_large" }, error)
    }
}

impl From<TextError> for Refusal {
    fn from(error: TextError) -> Self {
        match error {
            TextError::OverQuota(wait) => Self {
                retry_after: Some(wait.as_secs() + 1),
                ..Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded", error)
            },
            TextError::Failed(cause) => Self::new(StatusCode::BAD_GATEWAY, "llm_failed", cause),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
        // A client's own retry would run the tools that wrote once more.
        let is_final = (self.status == StatusCode::BAD_GATEWAY).then_some([("x-should-retry", "false")]);
        (self.status, retry_after, is_final, Json(self.body())).into_response()
    }
}
