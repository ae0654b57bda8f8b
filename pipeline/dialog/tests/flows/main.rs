//! Flows, run against a real database. They start by key, so no model is needed.

mod answers;
mod call;
mod hours;
mod messages;
mod model;
mod opening;
mod properties;
mod transfers;
mod writes;
