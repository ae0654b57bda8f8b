//! What lets any node of a cluster answer for all of them.

mod errand;
mod nodes;
mod owner;
mod relay;

pub(super) use nodes::routes;
pub(super) use owner::{is_from_a_node, to_owner};
pub(super) use relay::Relay;
