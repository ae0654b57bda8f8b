//! The sentences of an agent file that never vary, which can be voiced before any call.

use std::collections::BTreeSet;

use antiphon_agent::script::{Action, Branch, Script};
use antiphon_agent::{AgentFile, Part, Template};

const SENTENCE_ENDS: [&str; 3] = [". ", "? ", "! "];

pub(crate) fn phrases(script: &Script) -> Vec<String> {
    let mut templates: Vec<&Template> = script.answers.iter().map(|answer| &answer.say).collect();
    let mut branches: Vec<&Branch> = script.rules.iter().map(|rule| &rule.then).collect();
    let mut texts: Vec<&str> = script.rules.iter().filter_map(|rule| rule.suggest.as_deref()).collect();
    for flow in &script.flows {
        texts.extend(flow.suggest.as_deref());
        branches.extend(&flow.on_fail);
        for step in &flow.steps {
            templates.extend(&step.say);
            branches.extend(step.on.iter().map(|(_, branch)| branch));
            if let Action::Ask(question) = &step.action {
                templates.extend([&question.ask].into_iter().chain(&question.retry).chain(&question.keypad));
            }
        }
    }
    if let Some(unmatched) = &script.unmatched {
        texts.extend([&unmatched.say].into_iter().chain(&unmatched.keypad).map(String::as_str));
    }
    if !script.flows.is_empty() || script.unmatched.is_some() {
        texts.extend(script.phrases.all().into_iter().map(|(_, text)| text));
    }
    templates.extend(branches.into_iter().filter_map(|branch| branch.say.as_ref()));
    templates.extend([&script.start.greeting, &script.start.voicemail].into_iter().flatten());
    let forms: Vec<_> = templates.into_iter().flat_map(|template| template.usual_forms(&script.vars)).collect();
    // The usual greeting is one of the engine's own lines.
    let usual = script.usual_greeting().filter(|_| script.start.inbound.is_none());
    texts.extend(forms.iter().flat_map(fixed_sentences).filter(|text| Some(*text) != usual.as_deref()));
    texts.into_iter().map(String::from).collect::<BTreeSet<_>>().into_iter().collect()
}

pub(crate) fn pressing_phrases(file: &AgentFile) -> Vec<String> {
    let (script, speaking) = (&file.script, &file.speaking);
    let urgent = || script.rules.iter().filter(|rule| rule.urgent);
    let templates = urgent().filter_map(|rule| rule.then.say.as_ref()).chain(&script.start.greeting);
    let forms: Vec<_> = templates.flat_map(|template| template.usual_forms(&script.vars)).collect();
    let texts = urgent().filter_map(|rule| rule.suggest.as_ref()).chain(&speaking.offer);
    let texts = texts.chain([&speaking.switched, &script.phrases.how_can_i_help]).map(String::as_str);
    texts.chain(forms.iter().flat_map(fixed_sentences)).map(String::from).collect()
}

/// The runs of whole sentences between a template's values.
fn fixed_sentences(template: &Template) -> impl Iterator<Item = &str> {
    let parts = template.parts();
    parts.iter().enumerate().filter_map(move |(at, part)| {
        let Part::Text(text) = part else { return None };
        let first_end = SENTENCE_ENDS.iter().filter_map(|end| text.find(end)).min();
        let last_end = SENTENCE_ENDS.iter().filter_map(|end| text.rfind(end)).max();
        let start = if at == 0 { 0 } else { first_end? + 1 };
        let end = if at + 1 == parts.len() { text.len() } else { last_end? + 1 };
        Some(text[start..end].trim()).filter(|run| !run.is_empty())
    })
}
