//! Decides what an agent says: rules, flows, stored answers, then the LLM.

mod link;
mod llm;
