//! The flags of `antiphon serve` for whoever keeps it running.

use crate::telemetry::LogFormat;

#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub struct RunningArgs {
    /// How long live calls may go on after SIGTERM. Then they are hung up.
    #[arg(long, value_name = "SECONDS", default_value_t = 600, env = "ANTIPHON_DRAIN_TIMEOUT")]
    #[arg(value_parser = clap::value_parser!(u64).range(..=86_400))]
    pub drain_timeout: u64,
    /// With `json`, each line that the server prints is one JSON object.
    #[arg(long, value_name = "FORMAT", default_value = "text", env = "ANTIPHON_LOG_FORMAT")]
    pub log_format: LogFormat,
    /// For tests: a call panics when the LLM is told "panic in the call", "panic in a task" or "panic in a model",
    /// or when it presses C (in its transport) or D (on the media thread).
    #[arg(long, hide = true)]
    pub panic_on_cue: bool,
}
