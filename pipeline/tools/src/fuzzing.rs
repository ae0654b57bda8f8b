//! This crate's parsers as functions of text, for `fuzz/`.

use jiff::tz::TimeZone;

use crate::http::link::next_link;
use crate::{Path, Picking, Statement, Template};

/// A tool's SQL.
pub fn statements(sql: &str) {
    for statement in Statement::parse(sql).unwrap_or_default() {
        let (_, numbered) = statement.for_postgres();
        assert!(statement.names().all(|name| numbered.contains(&name)));
    }
}

/// A path or a template as it is `written` in an agent file, and a service's reply or `Link` header.
pub fn reply(written: &str, reply: &str) {
    let _ = (Template::parse(written), Template::parse_url(written), next_link(reply));
    let Ok(path) = Path::parse(written) else { return };
    let zone = TimeZone::fixed(jiff::tz::offset(-5));
    let picking = |rows, fields| Picking { rows, fields };
    for picking in [picking(Some(path.clone()), Vec::new()), picking(None, vec![("field".into(), path)])] {
        picking.outcome(picking.parse(reply), false, &zone);
    }
}
