//! What the LLM is asked, and what is done with how it ends.

use std::time::{Duration, Instant};

use antiphon_agent::script::{Expect, Step, Target};
use antiphon_agent::{LlmProvider, Template};
use antiphon_providers::{ChatRequest, LlmEvent};
use antiphon_understand::Heard;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Turn;
use crate::listener::{Listener, Reading};
use crate::llm::{self, Ending, Offer};
use crate::router::{Cache, Meaning, Provenance};
use crate::state::Pending;
use crate::values::Values;
use crate::{Link, Lookup, Message, Source, ToolRun, wording};

impl<'a> Turn<'a> {
    pub(super) fn has_hosted_llm(&self) -> bool {
        self.responder.file.llm.primary.provider != LlmProvider::Local && !self.link.llm_is_embedded()
    }

    /// No step is open, and nothing in the file matches.
    pub(super) async fn ask_llm(&mut self, meaning: Option<Meaning>) {
        let cache = self.responder.cache.as_ref().zip(meaning.as_ref()).filter(|_| self.may_share_answers());
        let probe = |(cache, meaning): (&Cache, &Meaning)| {
            let began = Instant::now();
            let answer = cache.probe(meaning, began);
            self.link.looked_up(Lookup::Cache { hit: answer.is_some() }, began);
            answer
        };
        if let Some(answer) = cache.and_then(probe) {
            self.source = Source::Cache;
            return self.prompt(&answer, Pending::Nothing);
        }
        let (ending, written) = self.run_llm(None).await;
        if let (Ending::Spoke, Some((cache, meaning))) = (&ending, cache) {
            let provenance =
                Provenance { used_tool: !self.state.exchanges.is_empty(), had_history: self.state.turns > 0 };
            // An answer that stops in mid-sentence ran out of tokens.
            if written.trim_end().ends_with(['.', '!', '?']) {
                cache.learn(meaning, written.trim(), provenance, Instant::now());
            }
        }
        if !self.act_on(&ending) {
            self.said.extend(Some(written).filter(|_| ending == Ending::Spoke));
            (self.failed, self.over) = (ending != Ending::Spoke, true);
        }
    }

    /// Lets a hosted LLM try words that did not answer the open step. `false` if it made nothing of them.
    pub(super) async fn consult(&mut self, step: &'a Step, listener: &Listener) -> bool {
        if !self.has_hosted_llm() || self.progress().misses >= 2 || self.progress().asides >= 3 {
            return false;
        }
        let (ending, _) = self.run_llm(Some(listener)).await;
        self.progress().asides += 1;
        let Ending::Fill(restated) = ending else { return self.act_on(&ending) || ending == Ending::Spoke };
        let today = self.scene.now.date();
        let mut read_back = match listener.words(&restated) {
            Reading::Range(range) => wording::range(&range, today),
            Reading::Value(value) => match listener.candidates.iter().find(|candidate| candidate.value == value) {
                Some(candidate) => candidate.label().to_owned(),
                None => {
                    let is_code = matches!(listener.expect, Expect::Digits | Expect::Phone | Expect::Code);
                    wording::value(&value, is_code.then_some(antiphon_agent::Filter::Spell), today)
                }
            },
            _ => return false,
        };
        // The restatement stands in for the caller's words, so it must not read as anything but an answer.
        if step.question().is_none() || Heard::new(&restated).request().is_some() {
            return false;
        }
        if let Some(first) = read_back.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        self.say(&self.script.phrases.did_you_mean);
        self.say(&format!("{read_back}."));
        self.prompt(&self.script.phrases.is_that_right, Pending::Restatement(restated));
        true
    }

    /// Whether the LLM asked for something that has now been begun.
    fn act_on(&mut self, ending: &Ending) -> bool {
        let phrases = &self.script.phrases;
        match ending {
            Ending::HangUp { spoke } => {
                if !spoke {
                    self.say(self.goodbye());
                }
                self.hang_up();
            }
            Ending::Transfer { to, spoke } => {
                let Some(transfer) = self.transfer_to(to) else { return false };
                if !spoke {
                    self.say(&phrases.transferring);
                }
                self.state.tried_transfer = true;
                self.hand_over(transfer);
            }
            Ending::StartFlow(name) => {
                let Some(flow) = self.script.flows.iter().position(|flow| flow.name == *name) else { return false };
                self.source = Source::Flow;
                self.start(flow, &self.words.clone());
            }
            Ending::Spoke | Ending::Failed | Ending::Fill(_) => return false,
        }
        true
    }

    /// How it ended, and what it wrote.
    async fn run_llm(&mut self, open: Option<&Listener>) -> (Ending, String) {
        self.flush().await;
        self.source = Source::Llm;
        let script = self.script;
        let mut system = self.brief().await;
        system.extend(open.map(|listener| {
            let asked = serde_json::Value::from(listener.asked.as_str());
            format!("The caller has been asked {asked}. Do not ask it yourself: it is repeated after your reply.")
        }));
        let flows = script.flows.iter().filter_map(|flow| {
            let example = || flow.examples.first().map(|example| format!("For a caller who says \"{example}\""));
            Some((flow.name.clone(), flow.description.clone().or_else(example)?))
        });
        let targets = script.transfers.iter().filter(|target| self.transfer_to(&target.name).is_some());
        let about =
            |target: &Target| target.description.clone().unwrap_or_else(|| target.name.replace(['_', '-'], " "));
        let transfers: Vec<_> = targets.map(|target| (target.name.clone(), about(target))).collect();
        let verified = Values { scene: &self.scene, given: &self.state.given, frame: None, extra: None };
        let bound = |binding: &str| {
            let template = Template::parse(binding).ok()?;
            let is_whole = template.paths().all(|path| !verified.get(path).is_null());
            is_whole.then(|| verified.argument(&template))
        };
        let toolbox = &self.responder.toolbox;
        let offer = Offer {
            system: (!system.is_empty()).then(|| system.join("\n\n")),
            bound: &bound,
            flows: flows.collect(),
            step: open.and_then(form_of_answer),
            // An agent that has only a prompt is sent no tools, so any model will do for it.
            hang_up: !(toolbox.toolset().tools.is_empty() && script.flows.is_empty() && script.transfers.is_empty()),
            transfers,
        };
        let link = Overheard { link: self.link, written: Mutex::default() };
        let ending = llm::reply(toolbox, &link, &self.scene, &mut self.state.exchanges, offer).await;
        (ending, link.written.into_inner())
    }
}

/// A yes must be the caller's own, so the LLM never gives one.
fn form_of_answer(listener: &Listener) -> Option<String> {
    let form = match listener.expect {
        Expect::YesNo | Expect::Text => return None,
        Expect::Date | Expect::PastDate => "a date like \"March 5, 2019\"".into(),
        Expect::Time => "a time like \"3:30 PM\"".into(),
        Expect::TimeRange => "plain days and times like \"March 5 after 3 PM\" or \"any morning next week\"".into(),
        Expect::Digits | Expect::Phone => "digits alone".into(),
        Expect::Code => "capital letters and digits alone".into(),
        Expect::Name => "the name alone".into(),
        Expect::Choice => format!("one of {}", serde_json::Value::from(listener.labels())),
    };
    Some(format!("Write it as {form}."))
}

/// A link that keeps a copy of the LLM's words.
struct Overheard<'a> {
    link: &'a dyn Link,
    written: Mutex<String>,
}

#[async_trait::async_trait]
impl Link for Overheard<'_> {
    fn source(&self, source: Source) {
        self.link.source(source);
    }

    async fn say(&self, sentences: &str) {
        self.link.say(sentences).await;
    }

    async fn write(&self, token: &str) {
        self.written.lock().push_str(token);
        self.link.write(token).await;
    }

    async fn ask(&self, system: Option<String>, request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        self.link.ask(system, request).await
    }

    fn llm_is_embedded(&self) -> bool {
        self.link.llm_is_embedded()
    }

    async fn hurried(&self) {
        self.link.hurried().await;
    }

    async fn settle(&self) {
        self.link.settle().await;
    }

    async fn working(&self, at_most: Duration) {
        self.link.working(at_most).await;
    }

    async fn ran(&self, run: ToolRun) {
        self.link.ran(run).await;
    }

    async fn keep_message(&self, message: Message) -> bool {
        self.link.keep_message(message).await
    }

    fn traceparent(&self) -> Option<String> {
        self.link.traceparent()
    }
}
