//! Flows, run against a real database. They start by key, so no model is needed.

mod answers;
mod call;
mod model;
mod properties;
mod writes;
