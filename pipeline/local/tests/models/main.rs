//! The embedded models through their providers' traits. The first run downloads them.

mod embeddings;
mod folders;
mod hearing;
mod replies;
mod sounds;
mod voices;

use std::sync::LazyLock;

use antiphon_local::Models;
use antiphon_providers::{Job, Urgency};

static MODELS: LazyLock<Models> = LazyLock::new(Models::new);

fn job() -> Job {
    Job::new(Urgency::Committed, None)
}
