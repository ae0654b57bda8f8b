//! The layers that the models share. Activations are `f32`, one row for each token or moment.

mod attention;
mod checkpoint;
mod kernel;
mod linear;
mod summary;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use attention::{HEAD, KvCache};
pub use checkpoint::Checkpoint;
pub use linear::Linear;
pub use summary::Summary;
pub use vector::{Norm, add, argmax, gelu, log_softmax};
