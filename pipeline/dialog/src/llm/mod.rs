//! The LLM's reply, with its loop of tool calls; and the one way in which any tool is run.

mod early;
mod exchanges;
mod offer;
mod running;
#[cfg(test)]
mod tests;

use antiphon_providers::{ChatRequest, LlmEvent, ToolCall, ToolRound};
use antiphon_tools::{Row, Toolbox};

pub(crate) use self::exchanges::Exchanges;
use self::exchanges::{refusal, report};
use self::offer::Asked;
pub(crate) use self::offer::Offer;
pub(crate) use self::running::run_tool;
use crate::link::{Link, Source};
use crate::scene::Scene;

/// A model that has asked this many times without answering is going round in circles.
const MAX_REQUESTS: usize = 6;

/// How the LLM's reply ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Spoke,
    /// It broke off or had nothing to say. What it had said stands.
    Failed,
    HangUp {
        spoke: bool,
    },
    /// To one of the names offered.
    Transfer {
        to: String,
        spoke: bool,
    },
    /// One of the names offered.
    StartFlow(String),
    /// The caller's answer to the open step, restated. It is still to be parsed and read back.
    Fill(String),
}

/// Streams the LLM's words to the link, and runs the tools that it calls.
pub(crate) async fn reply(
    toolbox: &Toolbox,
    link: &dyn Link,
    scene: &Scene,
    exchanges: &mut Exchanges,
    offer: Offer<'_>,
) -> Ending {
    link.source(Source::Llm);
    let now = exchanges.begin_reply(scene.now);
    let tools = if link.llm_is_embedded() { Vec::new() } else { offer.tools(toolbox.toolset()) };
    let system = offer.instructions(!tools.is_empty(), now, exchanges);
    let mut reply = Reply { toolbox, link, scene, exchanges, offer, has_tools: !tools.is_empty(), spoke: false };
    let mut request = ChatRequest { tools, ..ChatRequest::default() };
    for _ in 0..MAX_REQUESTS {
        match reply.round(system.clone(), request.clone()).await {
            Ok(round) => request.rounds.push(round),
            Err(ending) => return ending,
        }
    }
    tracing::warn!("the LLM was still calling tools after {MAX_REQUESTS} requests");
    Ending::Failed
}

struct Reply<'a> {
    toolbox: &'a Toolbox,
    link: &'a dyn Link,
    scene: &'a Scene,
    exchanges: &'a mut Exchanges,
    offer: Offer<'a>,
    has_tools: bool,
    spoke: bool,
}

impl Reply<'_> {
    /// One request: the calls that it made with their results, or else how the reply ends.
    async fn round(&mut self, system: Option<String>, request: ChatRequest) -> Result<ToolRound, Ending> {
        let mut events = self.link.ask(system, request).await;
        let (mut round, mut held) = (ToolRound::default(), Vec::new());
        loop {
            match events.recv().await {
                Some(LlmEvent::Text(token)) => self.write(&token, &mut round.said).await,
                Some(LlmEvent::ToolCall(call)) if self.has_tools => {
                    // A read starts at once. Anything else waits until the reply is known to be whole.
                    match self.offer.read(&call, self.toolbox) {
                        Asked::Tool(tool, arguments) if !tool.writes && held.is_empty() => {
                            let result = self.run(&call, arguments).await;
                            round.calls.push((call, result));
                        }
                        asked => held.push((call, asked)),
                    }
                }
                Some(LlmEvent::Finished { .. }) => break,
                Some(LlmEvent::Failed(_)) | None => return Err(Ending::Failed),
                Some(_) => {}
            }
        }
        if round.calls.is_empty() && held.iter().all(|(_, asked)| matches!(asked, Asked::End(_))) {
            let spoke = !round.said.trim().is_empty();
            return Err(match held.into_iter().next() {
                Some((_, Asked::End(Ending::HangUp { .. }))) => Ending::HangUp { spoke },
                Some((_, Asked::End(Ending::Transfer { to, .. }))) => Ending::Transfer { to, spoke },
                Some((_, Asked::End(ending))) => ending,
                _ if spoke => Ending::Spoke,
                _ => Ending::Failed,
            });
        }
        for (call, asked) in held {
            let result = match asked {
                Asked::Tool(_, arguments) => self.run(&call, arguments).await,
                Asked::End(_) => refusal("Tell the caller the other results first, then call this alone."),
                Asked::Refused(why) => refusal(&why),
            };
            round.calls.push((call, result));
        }
        Ok(round)
    }

    async fn write(&mut self, token: &str, said: &mut String) {
        let needs_space = self.spoke && said.is_empty() && !token.starts_with(char::is_whitespace);
        match needs_space {
            true => self.link.write(&format!(" {token}")).await,
            false => self.link.write(token).await,
        }
        said.push_str(token);
        self.spoke = true;
    }

    async fn run(&mut self, call: &ToolCall, arguments: Row) -> String {
        if let Some(result) = self.exchanges.repeat_of(&call.name, &arguments) {
            return result;
        }
        let outcome = run_tool(self.toolbox, self.link, self.scene, self.exchanges, &call.name, arguments).await;
        let tool = self.toolbox.toolset().get(&call.name);
        tool.map(|tool| {
            self.exchanges.note_read(tool, &call.arguments, &outcome);
            report(tool, &outcome, self.exchanges.staff_know)
        })
        .unwrap_or_default()
    }
}
