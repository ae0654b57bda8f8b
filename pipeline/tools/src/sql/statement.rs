//! Finds where statements end, which `:names` they use, and whether they write. The database parses the rest.

use std::ops::Range;

const READS: [&str; 2] = ["SELECT", "VALUES"];
const CHANGES: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE"];

/// One SQL statement, with `:name` parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// If it changes no row, the run is a conflict. So it is at first for every `INSERT`, `UPDATE` and `DELETE`.
    pub must_change: bool,
    pub(super) text: String,
    /// Where the main clause begins, after any `WITH`.
    main: usize,
    /// Each parameter's place, with its colon.
    parameters: Vec<Range<usize>>,
    writes: bool,
    pub(super) returns_rows: bool,
}

impl Statement {
    /// Reads statements separated by `;`. An error completes a sentence that begins with the key's name.
    pub fn parse(sql: &str) -> Result<Vec<Self>, String> {
        let tokens = tokens(sql)?;
        let statements = tokens.split(|token| &sql[token.clone()] == ";").filter(|tokens| !tokens.is_empty());
        statements.map(|tokens| Self::of(sql, tokens)).collect()
    }

    /// The names of its parameters.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|place| &self.text[place.start + 1..place.end])
    }

    /// Whether it reads as a write. The database has the last word: a tool that does not write runs read-only.
    pub fn writes(&self) -> bool {
        self.writes
    }

    fn of(sql: &str, tokens: &[Range<usize>]) -> Result<Self, String> {
        let start = tokens[0].start;
        let words: Vec<_> = tokens.iter().map(|token| sql[token.clone()].to_uppercase()).collect();
        let mut depth = 0;
        let outside = (0..words.len()).filter(|&at| {
            depth += i32::from(words[at] == "(") - i32::from(words[at] == ")");
            depth == 0
        });
        let outside: Vec<_> = outside.collect();
        let is_verb = |at: &usize| READS.contains(&&*words[*at]) || CHANGES.contains(&&*words[*at]);
        let main = if words[0] == "WITH" { outside.iter().copied().find(is_verb).unwrap_or(0) } else { 0 };
        let reads = READS.contains(&&*words[main]) || words[main] == "(";
        let changes = CHANGES.contains(&&*words[main]);
        if !reads && !changes && words[main] != "CALL" {
            let first: String = words[0].chars().take(20).collect();
            return Err(format!("cannot run `{first}`; a tool is one transaction of SELECT, INSERT, UPDATE or DELETE"));
        }
        if words.iter().any(|word| word.strip_prefix('$').is_some_and(|rest| rest.parse::<u16>().is_ok())) {
            return Err("has a numbered parameter; name it like `:day`".into());
        }
        // `replace` is also a function.
        let inner_change = |pair: &[String]| pair[0] == "(" && pair[1] != "REPLACE" && CHANGES.contains(&&*pair[1]);
        let is_parameter = |token: &&Range<usize>| sql[token.start..token.end].strip_prefix(':').is_some_and(is_name);
        Ok(Self {
            must_change: changes,
            text: sql[start..tokens[tokens.len() - 1].end].to_owned(),
            main: tokens[main].start - start,
            parameters: tokens.iter().filter(is_parameter).map(|at| at.start - start..at.end - start).collect(),
            writes: !reads || words.windows(2).any(inner_change),
            returns_rows: reads || outside.iter().any(|&at| words[at] == "RETURNING"),
        })
    }

    /// Its text for PostgreSQL, and the names of `$1`, `$2` and so on. Rows come back as JSON, which every type has.
    pub(crate) fn for_postgres(&self) -> (String, Vec<&str>) {
        let mut names = Vec::new();
        let mut numbered = |part: Range<usize>| {
            let (mut text, mut from) = (String::new(), part.start);
            for (place, name) in self.parameters.iter().zip(self.names()).filter(|(at, _)| part.contains(&at.start)) {
                let index = names.iter().position(|known| *known == name).unwrap_or(names.len());
                if index == names.len() {
                    names.push(name);
                }
                text += &format!("{}${}", &self.text[from..place.start], index + 1);
                from = place.end;
            }
            text + &self.text[from..part.end]
        };
        let (with, main) = (numbered(0..self.main), numbered(self.main..self.text.len()));
        if !self.returns_rows {
            return (with + &main, names);
        }
        // A WITH that writes must stay at the top level, so ours joins it.
        let with = if with.is_empty() { "WITH".into() } else { with + "," };
        (format!("{with} antiphon_row AS ({main}) SELECT to_json(antiphon_row.*) FROM antiphon_row"), names)
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())
}

/// Words, quoted texts, parameters and single marks, without spaces or comments.
fn tokens(sql: &str) -> Result<Vec<Range<usize>>, String> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = sql[at..].chars().next() {
        let rest = &sql[at..];
        let through = |from: usize, end: &str| {
            let length = rest[from..].find(end).map(|length| from + length + end.len());
            length.ok_or_else(|| format!("has a `{}` that is never closed", &rest[..from]))
        };
        let is_comment = rest.starts_with("--") || rest.starts_with("/*");
        let length = match first {
            '-' if is_comment => rest.find('\n').unwrap_or(rest.len()),
            '/' if is_comment => through(2, "*/")?,
            '\'' | '"' | '`' => through(1, &rest[..1])?,
            'E' | 'e' if rest[1..].starts_with('\'') => escaped_length(rest).ok_or("has a `'` that is never closed")?,
            ':' if rest.starts_with("::") => 2,
            '$' if rest[1 + word_length(&rest[1..])..].starts_with('$') => {
                let tag = &rest[..2 + word_length(&rest[1..])];
                through(tag.len(), tag)?
            }
            ':' | '$' => 1 + word_length(&rest[1..]),
            _ => word_length(rest).max(first.len_utf8()),
        };
        if !is_comment && !first.is_whitespace() {
            tokens.push(at..at + length);
        }
        at += length;
    }
    Ok(tokens)
}

/// The length of PostgreSQL's `E'…'`, in which a backslash escapes.
fn escaped_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    let end = text[2..].find(|c| {
        let ends = c == '\'' && !escaped;
        escaped = c == '\\' && !escaped;
        ends
    });
    end.map(|end| end + 3)
}
