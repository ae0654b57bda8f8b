//! Spans as a `Batch` of Jaeger's `jaeger.thrift`, in Thrift's binary protocol.

use serde_json::{Map, Value};
use thrift::protocol::{
    TBinaryOutputProtocol, TFieldIdentifier, TListIdentifier, TOutputProtocol, TStructIdentifier, TType,
};

use crate::collector::{Span, SpanRef};

const CHILD_OF: i32 = 0;
const FOLLOWS_FROM: i32 = 1;
const SAMPLED: i32 = 1;

/// A structure's fields, by their numbers in the IDL.
type Fields = Vec<(i16, Field)>;

enum Field {
    Bool(bool),
    I32(i32),
    I64(i64),
    Double(f64),
    Text(String),
    Structure(Fields),
    List(Vec<Fields>),
}

/// The spans must come from one process.
pub(super) fn batch(resource: &Map<String, Value>, spans: &[Span]) -> Vec<u8> {
    let service = resource.get("service.name").and_then(Value::as_str).unwrap_or("unknown_service");
    let tags = resource.iter().filter(|(key, _)| *key != "service.name").map(|(key, value)| tag(key, value));
    let process = vec![(1, Field::Text(service.to_owned())), (2, Field::List(tags.collect()))];
    let batch = vec![(1, Field::Structure(process)), (2, Field::List(spans.iter().map(span).collect()))];
    let mut bytes = Vec::new();
    write(&mut TBinaryOutputProtocol::new(&mut bytes, true), &batch).expect("a Vec takes any bytes");
    bytes
}

fn span(span: &Span) -> Fields {
    let parent = span.parent.map(|parent| reference(CHILD_OF, parent));
    let references = parent.into_iter().chain(span.links.iter().map(|&link| reference(FOLLOWS_FROM, link)));
    let mut tags: Vec<_> = span.attributes.iter().map(|(key, value)| tag(key, value)).collect();
    tags.push(tag("span.kind", &span.kind.as_str().into()));
    if let Some(message) = &span.error {
        tags.extend([tag("error", &true.into()), tag("otel.status_description", &message.as_str().into())]);
    }
    vec![
        (1, Field::I64(span.id.trace as i64)),
        (2, Field::I64((span.id.trace >> 64) as i64)),
        (3, Field::I64(span.id.span as i64)),
        (4, Field::I64(span.parent.map_or(0, |parent| parent.span as i64))),
        (5, Field::Text(span.name.clone())),
        (6, Field::List(references.collect())),
        (7, Field::I32(SAMPLED)),
        (8, Field::I64(span.start.as_micros() as i64)),
        (9, Field::I64(span.end.saturating_sub(span.start).as_micros() as i64)),
        (10, Field::List(tags)),
    ]
}

fn reference(kind: i32, to: SpanRef) -> Fields {
    let (low, high) = (to.trace as i64, (to.trace >> 64) as i64);
    vec![(1, Field::I32(kind)), (2, Field::I64(low)), (3, Field::I64(high)), (4, Field::I64(to.span as i64))]
}

fn tag(key: &str, value: &Value) -> Fields {
    let (kind, value) = match (value, value.as_i64(), value.as_f64()) {
        (Value::String(text), ..) => (0, (3, Field::Text(text.clone()))),
        (Value::Bool(flag), ..) => (2, (5, Field::Bool(*flag))),
        (_, Some(whole), _) => (3, (6, Field::I64(whole))),
        (_, _, Some(number)) => (1, (4, Field::Double(number))),
        _ => (0, (3, Field::Text(value.to_string()))),
    };
    vec![(1, Field::Text(key.to_owned())), (2, Field::I32(kind)), value]
}

fn write(out: &mut dyn TOutputProtocol, fields: &Fields) -> thrift::Result<()> {
    // The binary protocol sends no names.
    out.write_struct_begin(&TStructIdentifier::new(""))?;
    for (id, field) in fields {
        let mut begin = |kind| out.write_field_begin(&TFieldIdentifier::new("", kind, *id));
        match field {
            Field::Bool(flag) => begin(TType::Bool).and_then(|()| out.write_bool(*flag))?,
            Field::I32(number) => begin(TType::I32).and_then(|()| out.write_i32(*number))?,
            Field::I64(number) => begin(TType::I64).and_then(|()| out.write_i64(*number))?,
            Field::Double(number) => begin(TType::Double).and_then(|()| out.write_double(*number))?,
            Field::Text(text) => begin(TType::String).and_then(|()| out.write_string(text))?,
            Field::Structure(fields) => begin(TType::Struct).and_then(|()| write(out, fields))?,
            Field::List(items) => {
                begin(TType::List)?;
                out.write_list_begin(&TListIdentifier::new(TType::Struct, items.len() as i32))?;
                items.iter().try_for_each(|item| write(out, item))?;
                out.write_list_end()?;
            }
        }
        out.write_field_end()?;
    }
    out.write_field_stop()?;
    out.write_struct_end()
}
