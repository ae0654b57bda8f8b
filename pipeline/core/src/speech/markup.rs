//! Cuts text into terms, and drops what is only for the eye: Markdown, HTML tags, blocks of code and emoji.

use std::collections::VecDeque;

use super::term::Term;

/// A longer run with no space is cut into several terms. A longer URL loses its end.
const MAX_TERM_BYTES: usize = 120;
/// A `<` that is not closed this soon was no tag.
const MAX_TAG_BYTES: usize = 200;
/// The terms that may be in the first phrase.
const HURRIED_TERMS: usize = 5;
/// As a reply's first word, these are whole at their full stop: they do not begin a domain or an abbreviation.
const ANSWERS: &[&str] = &["Yes", "No", "Sure", "Okay", "OK", "Hello", "Hi", "Thanks", "Sorry", "Certainly", "Goodbye"];

#[derive(Clone, Debug, Default)]
pub(super) struct Markup {
    state: State,
    term: String,
    backticks: usize,
    mid_line: bool,
    terms_made: usize,
    /// A quote or a bracket has been opened, so its closer may follow a mark.
    quoting: bool,
}

#[derive(Clone, Debug, Default)]
enum State {
    #[default]
    Text,
    CodeBlock,
    /// The `(target)` of a link, inside this many brackets.
    LinkTarget(usize),
    /// What has followed a `<`.
    Tag(String),
}

impl Markup {
    pub fn push(&mut self, character: char, terms: &mut VecDeque<Term>) {
        let Some(character) = plain(character) else { return };
        self.backticks = if character == '`' { self.backticks + 1 } else { 0 };
        if self.backticks == 3 {
            self.end_line(terms);
            self.state = if matches!(self.state, State::CodeBlock) { State::Text } else { State::CodeBlock };
            return;
        }
        match (&mut self.state, character) {
            (State::CodeBlock, _) | (_, '`') => {}
            (State::LinkTarget(_), '\n') => {
                self.state = State::Text;
                self.end_line(terms);
            }
            (State::LinkTarget(1), ')') => self.state = State::Text,
            (State::LinkTarget(depth), ')') => *depth -= 1,
            (State::LinkTarget(depth), '(') => *depth += 1,
            (State::LinkTarget(_), _) => {}
            (State::Tag(_), '>') => self.close_tag(terms),
            (State::Tag(tag), _) => {
                let opens = !tag.is_empty() || character.is_ascii_alphabetic() || "/!|".contains(character);
                if opens && character != '\n' && tag.len() < MAX_TAG_BYTES {
                    tag.push(character);
                } else {
                    self.give_up_tag(terms);
                    self.push(character, terms);
                }
            }
            (State::Text, '<') => self.state = State::Tag(String::new()),
            (State::Text, '(') if self.term.ends_with(']') => self.state = State::LinkTarget(1),
            (State::Text, _) => self.text(character, terms),
        }
    }

    pub fn finish(&mut self, terms: &mut VecDeque<Term>) {
        self.give_up_tag(terms);
        self.end_term(terms);
    }

    /// As much of the next term as has come.
    pub fn begun(&self) -> Term {
        Term::new(&without_emphasis(&self.term), !self.mid_line)
    }

    fn text(&mut self, character: char, terms: &mut VecDeque<Term>) {
        match character {
            '\n' => self.end_line(terms),
            ' ' => self.end_term(terms),
            '|' => {
                self.end_term(terms);
                self.mark(",", terms);
            }
            '-' if self.term.ends_with('-') && !self.is_url() => {
                self.term.pop();
                self.text('—', terms);
            }
            _ if self.term.len() >= MAX_TERM_BYTES && self.is_url() => {}
            _ => {
                if self.term.len() >= MAX_TERM_BYTES {
                    self.end_term(terms);
                }
                self.quoting |= matches!(character, '"' | '(' | '[') || (character == '\'' && self.term.is_empty());
                let whole = character == '—' || self.is_whole_at(character);
                self.term.push(character);
                if whole {
                    self.end_term(terms);
                }
            }
        }
    }

    /// Whether a mark shows that a word is whole, a token before the space after it would.
    fn is_whole_at(&self, mark: char) -> bool {
        let is_word = || !self.term.is_empty() && self.term.chars().all(|c| c.is_alphabetic() || c == '\'');
        match mark {
            _ if self.quoting || self.terms_made >= HURRIED_TERMS => false,
            ',' | ';' | '!' | '?' => is_word(),
            '.' => self.terms_made == 0 && ANSWERS.contains(&self.term.as_str()),
            _ => false,
        }
    }

    fn is_url(&self) -> bool {
        self.term.contains("://") || self.term.contains("www.")
    }

    fn close_tag(&mut self, terms: &mut VecDeque<Term>) {
        let State::Tag(tag) = std::mem::take(&mut self.state) else { return };
        let name = tag.trim_matches('/').split(' ').next().unwrap_or_default();
        if name.contains('@') || name.contains("://") {
            tag.chars().for_each(|character| self.text(character, terms));
        } else if ["br", "p", "li", "div", "tr", "td", "h1", "h2", "h3"].contains(&name) {
            self.end_line(terms);
        }
    }

    fn give_up_tag(&mut self, terms: &mut VecDeque<Term>) {
        if let State::Tag(tag) = std::mem::take(&mut self.state) {
            "<".chars().chain(tag.chars()).for_each(|character| self.text(character, terms));
        }
    }

    fn end_line(&mut self, terms: &mut VecDeque<Term>) {
        // A heading or a list's item is said as a sentence.
        if self.term.ends_with(char::is_alphanumeric) {
            self.term.push('.');
        }
        self.end_term(terms);
        self.mark(".", terms);
        self.mid_line = false;
    }

    fn mark(&self, mark: &str, terms: &mut VecDeque<Term>) {
        if self.mid_line {
            terms.push_back(Term::new(mark, false));
        }
    }

    fn end_term(&mut self, terms: &mut VecDeque<Term>) {
        let raw = std::mem::take(&mut self.term);
        let is_bullet_or_rule = !self.mid_line && raw.chars().all(|c| "#>*+-=_:.—–".contains(c));
        if raw.is_empty() || is_bullet_or_rule || is_decoration(&raw) {
            return;
        }
        let text = if raw == "*" { raw } else { without_emphasis(&raw) };
        if !text.is_empty() {
            terms.push_back(Term::new(&text, !self.mid_line));
            self.mid_line = true;
            self.terms_made += 1;
        }
    }
}

/// The character that stands for this one: a space for a picture, and nothing for one that cannot be seen.
fn plain(character: char) -> Option<char> {
    Some(match character {
        '\r' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{20e3}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => {
            return None;
        }
        '\n' | '\u{2028}' | '\u{2029}' => '\n',
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' | '„' | '«' | '»' => '"',
        '‐' | '‑' | '‒' | '−' => '-',
        '。' => '.',
        '，' | '、' => ',',
        '–' | '—' | '…' | '€' | '£' | '¥' | '₹' | '¢' | '°' | '×' | '÷' | '±' | '≈' | '≤' | '≥' => {
            character
        }
        '¿' | '¡' => character,
        // Some pictures count as letters or digits.
        '\u{2100}'..='\u{2bff}' | '\u{1f000}'..='\u{1ffff}' => ' ',
        _ if character.is_ascii_graphic() || character.is_alphanumeric() || is_accent(character) => character,
        _ => ' ',
    })
}

pub(super) fn is_accent(character: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&character)
}

/// An emoticon, an emoji's `:name:`, a task's box or a footnote's number.
fn is_decoration(raw: &str) -> bool {
    let between = |open, close| raw.strip_prefix(open).and_then(|rest: &str| rest.strip_suffix(close));
    [":)", ":-)", ":(", ":-(", ";)", ";-)", ":D", ":-D", ":P", "<3", "^_^", "[x]", "->", "=>"].contains(&raw)
        || between(':', ':').is_some_and(|name| name.chars().all(|c| c.is_ascii_lowercase() || c == '_'))
        || between('[', ']').is_some_and(|note| note.chars().all(|c| c.is_ascii_digit() || c == '^'))
}

fn without_emphasis(raw: &str) -> String {
    let characters: Vec<_> = raw.replace("~~", "").replace("![", "").chars().collect();
    let kept = |&(at, character): &(usize, &char)| {
        let between =
            |test: fn(&char) -> bool| at > 0 && test(&characters[at - 1]) && characters.get(at + 1).is_some_and(test);
        match character {
            '*' => between(char::is_ascii_digit),
            '_' => between(char::is_ascii_alphanumeric),
            '[' | ']' | '\\' => false,
            _ => true,
        }
    };
    characters.iter().enumerate().filter(kept).map(|(_, character)| character).collect()
}
