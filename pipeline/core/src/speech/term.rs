//! A term: what stands between two spaces, without its markup.

/// A written word, parted from the punctuation around it.
#[derive(Clone, Debug, Default)]
pub(super) struct Term {
    /// Opening quotes and brackets.
    pub lead: String,
    /// It is empty when the term is only punctuation.
    pub core: String,
    /// Closing quotes and brackets, and punctuation.
    pub trail: String,
    /// Nothing comes before it on its line.
    pub starts_line: bool,
}

impl Term {
    pub fn new(text: &str, starts_line: bool) -> Self {
        let body = text.trim_end_matches(|c| is_pause(c) || "\"')]}…—".contains(c));
        let core = body.trim_start_matches(|c| "\"'([{…¿¡".contains(c));
        let (lead, trail) = (&body[..body.len() - core.len()], &text[body.len()..]);
        Self { lead: lead.into(), core: core.into(), trail: trail.into(), starts_line }
    }

    pub fn written(&self) -> String {
        [&*self.lead, &self.core, &self.trail].concat()
    }

    pub fn is_capitalized(&self) -> bool {
        self.core.starts_with(char::is_uppercase)
    }

    pub fn is_numeric(&self) -> bool {
        self.core.starts_with(|c: char| c.is_ascii_digit())
    }
}

/// The one mark that a voice should hear for a term's trail.
pub(super) fn spoken_mark(trail: &str) -> &'static str {
    let trails_off = trail.contains("..") || trail.contains(['…', '—']);
    let marks = ["?", "!", ",", ";", ":", "."];
    marks.into_iter().find(|&mark| trail.contains(mark) || (mark == "," && trails_off)).unwrap_or_default()
}

/// Whether a mark ends a sentence.
pub(super) fn is_stop(mark: char) -> bool {
    matches!(mark, '.' | '!' | '?')
}

/// Whether a mark ends a clause or a sentence.
pub(super) fn is_pause(mark: char) -> bool {
    is_stop(mark) || matches!(mark, ',' | ';' | ':')
}
