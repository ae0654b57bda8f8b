//! Which call the running code works for. A call and its tasks run inside one `tracing` span, which holds the answer.

use std::sync::Arc;

use antiphon_runtime::{CallRecord, Control};
use tracing::Span;
use tracing_subscriber::Registry;
use tracing_subscriber::registry::{LookupSpan, Scope};

use super::Fields;

/// The span is for the log alone, and is never exported.
pub(super) const TARGET: &str = "antiphon::call_scope";

pub struct CallScope {
    fields: Fields,
    pub(super) control: Control,
    /// Its agent lets callers' words into the log.
    pub(super) logs_text: bool,
}

/// What names a call in each of its lines.
pub fn call_fields(call: &CallRecord) -> Fields {
    let (id, agent, tenant) = (Some(&call.id), Some(&call.agent), Some(&call.tenant));
    let fields = [("call_id", id), ("trace_id", call.trace_id.as_ref()), ("agent", agent), ("tenant", tenant)];
    fields.into_iter().map(|(name, text)| (name.to_owned(), text.cloned().into())).collect()
}

impl CallScope {
    pub fn span(call: &CallRecord, control: Control, logs_text: bool) -> Span {
        let (id, trace_id) = (&*call.id, call.trace_id.as_deref());
        let span = tracing::error_span!(target: TARGET, parent: None, "call", id, trace_id);
        let scope = Arc::new(Self { fields: call_fields(call), control, logs_text });
        span.with_subscriber(|(id, subscriber)| {
            if let Some(span) = subscriber.downcast_ref::<Registry>().and_then(|registry| registry.span(id)) {
                span.extensions_mut().insert(scope);
            }
        });
        span
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        Span::current()
            .with_subscriber(|(id, subscriber)| Self::among(subscriber.downcast_ref::<Registry>()?.span(id)?.scope()))?
    }

    pub(super) fn among<R: for<'a> LookupSpan<'a>>(spans: Scope<'_, R>) -> Option<Arc<Self>> {
        spans.filter(|span| span.metadata().target() == TARGET).find_map(|span| span.extensions().get().cloned())
    }

    pub(super) fn fields(&self) -> Fields {
        self.fields.clone()
    }
}
