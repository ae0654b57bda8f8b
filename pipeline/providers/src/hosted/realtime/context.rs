//! Our copy of the conversation that the server keeps, and the edits that make it what a request says it is.
//!
//! A request's history is text, and holds only what was heard. Items whose words it holds stay as they are, audio and
//! all. The rest go: lost attempts, murmurs, old tool calls. What the server lacks, such as the greeting, keys, or
//! everything after a reconnect, is added as text.

use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::wire::{event, tidying};
use crate::hosted::listening::takes::Take;
use crate::{Role, ToolCall, ToolRound};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Caller,
    Agent,
    Call,
    Result,
}

#[derive(Debug)]
pub(super) struct Item {
    pub id: String,
    pub kind: Kind,
    /// Its words, or a tool call's id. `None` until it is transcribed.
    pub text: Option<String>,
    /// The caller's audio that it is, or that it answers.
    pub take: Option<Take>,
    /// The number of the response that made it.
    pub response: Option<u32>,
    /// Only a first part of `text` was heard, and the server has been told.
    is_cut: bool,
}

impl Item {
    pub fn new(id: &str, kind: Kind, take: Option<Take>, response: Option<u32>) -> Self {
        Self { id: id.into(), kind, text: None, take, response, is_cut: false }
    }

    /// What is left of `text`, if this item is its beginning.
    fn begins<'a>(&self, kind: Kind, text: &'a str) -> Option<&'a str> {
        let own = self.text.as_deref().filter(|_| self.kind == kind)?;
        match kind {
            Kind::Call | Kind::Result => (own == text).then_some(""),
            _ if self.is_cut && after(own, text).is_some() => Some(""),
            _ => after(text, own),
        }
    }
}

enum Entry<'a> {
    Said(Kind, &'a str),
    Call(&'a ToolCall),
    Result(&'a ToolCall, &'a str),
}

#[derive(Default)]
pub(super) struct Context {
    items: Vec<Item>,
    created: u32,
}

impl Context {
    /// Finds an item that the server has added, or notes it.
    pub fn item(&mut self, new: Item) -> &mut Item {
        let index = self.items.iter().rposition(|item| item.id == new.id).unwrap_or_else(|| {
            self.items.push(new);
            self.items.len() - 1
        });
        &mut self.items[index]
    }

    pub fn find(&mut self, id: &str) -> Option<&mut Item> {
        self.items.iter_mut().rfind(|item| item.id == id)
    }

    pub fn cut(&mut self, id: &str, heard: Duration, out: &mut Vec<Message>) {
        if let Some(item) = self.find(id) {
            item.is_cut = true;
            let fields = json!({"item_id": id, "content_index": 0, "audio_end_ms": heard.as_millis() as u64});
            out.push(tidying("conversation.item.truncate", fields));
        }
    }

    pub fn delete(&mut self, unwanted: impl Fn(&Item) -> bool, out: &mut Vec<Message>) {
        self.delete_among(0..self.items.len(), unwanted, out);
    }

    /// Edits the conversation to be `messages` and then `rounds`. Items that are `spared` are passed over.
    ///
    /// Audio that `is_open` can stand only for the last message. Once tools are running it is never deleted, since it
    /// may yet prove to be an interruption.
    pub fn reconcile(
        &mut self,
        messages: &[crate::Message],
        rounds: &[ToolRound],
        spared: impl Fn(&Item) -> bool,
        is_open: impl Fn(&Item) -> bool,
        out: &mut Vec<Message>,
    ) {
        let (mut next, said) = (0, entries(messages, &[]).count());
        let may_go = |item: &Item, is_last: bool| !spared(item) && (!is_open(item) || (is_last && rounds.is_empty()));
        for (count, entry) in (1..).zip(entries(messages, rounds)) {
            let may_stay = |item: &Item| !spared(item) && (!is_open(item) || count == said);
            let (kind, mut rest) = match entry {
                Entry::Said(kind, text) => (kind, text),
                Entry::Call(call) => (Kind::Call, call.id.as_str()),
                Entry::Result(call, _) => (Kind::Result, call.id.as_str()),
            };
            while rest.contains(char::is_alphanumeric) {
                let mut later = self.items.iter().enumerate().skip(next).filter(|(_, item)| may_stay(item));
                match later.find_map(|(index, item)| Some((index, item.begins(kind, rest)?))) {
                    Some((index, left)) => {
                        let gone = self.delete_among(next..index, |item| may_go(item, count == said), out);
                        (next, rest) = (index - gone, left);
                    }
                    None => self.create(next, &entry, kind, std::mem::take(&mut rest), out),
                }
                next += 1;
            }
        }
        self.delete_among(next..self.items.len(), |item| may_go(item, true), out);
    }

    /// Returns how many went.
    fn delete_among(&mut self, range: Range<usize>, unwanted: impl Fn(&Item) -> bool, out: &mut Vec<Message>) -> usize {
        let before = out.len();
        let gone = self.items.extract_if(range, |item| unwanted(item));
        out.extend(gone.map(|item| tidying("conversation.item.delete", json!({"item_id": item.id}))));
        out.len() - before
    }

    fn create(&mut self, index: usize, entry: &Entry, kind: Kind, text: &str, out: &mut Vec<Message>) {
        self.created += 1;
        let (id, text) = (format!("antiphon_{}", self.created), text.trim());
        let message = |role, part| json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]});
        let mut item = match *entry {
            Entry::Said(Kind::Caller, _) => message("user", "input_text"),
            Entry::Said(..) => message("assistant", "output_text"),
            Entry::Call(call) => {
                let arguments = Value::from(call.arguments.clone()).to_string();
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
            }
            Entry::Result(call, output) => {
                json!({"type": "function_call_output", "call_id": call.id, "output": output})
            }
        };
        item["id"] = id.as_str().into();
        let mut fields = json!({"item": item});
        if index < self.items.len() {
            fields["previous_item_id"] = self.items[..index].last().map_or("root", |item| &item.id).into();
        }
        out.push(event("conversation.item.create", fields));
        self.items.insert(index, Item { text: Some(text.into()), ..Item::new(&id, kind, None, None) });
    }
}

fn entries<'a>(messages: &'a [crate::Message], rounds: &'a [ToolRound]) -> impl Iterator<Item = Entry<'a>> {
    let said = messages.iter().filter_map(|message| match message.role {
        Role::System => None,
        Role::User => Some(Entry::Said(Kind::Caller, &message.text)),
        Role::Assistant => Some(Entry::Said(Kind::Agent, &message.text)),
    });
    said.chain(rounds.iter().flat_map(|round| {
        let calls = round.calls.iter().map(|(call, _)| Entry::Call(call));
        let results = round.calls.iter().map(|(call, result)| Entry::Result(call, result));
        std::iter::once(Entry::Said(Kind::Agent, &round.said)).chain(calls).chain(results)
    }))
}

/// What follows `words` in `text`, if it begins with them. Only letters and digits are compared.
fn after<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    let mut letters = text.char_indices().filter(|(_, letter)| letter.is_alphanumeric());
    let mut end = None;
    for wanted in words.chars().filter(|letter| letter.is_alphanumeric()) {
        let (at, letter) = letters.next().filter(|(_, letter)| letter.to_lowercase().eq(wanted.to_lowercase()))?;
        end = Some(at + letter.len_utf8());
    }
    let rest = Some(&text[end?..]).filter(|rest| !rest.starts_with(char::is_alphanumeric))?;
    Some(rest.trim_start_matches(|mark: char| !mark.is_alphanumeric() && !mark.is_whitespace()))
}
