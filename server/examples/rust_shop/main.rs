//! The `antiphon` command with a provider and a tool of its own.
//!
//! `cargo run --example rust_shop -- serve server/examples/rust_shop/agent.toml`

mod parts;

use std::process::ExitCode;

fn main() -> ExitCode {
    match parts::extensions().install() {
        Ok(()) => antiphon::run_command(),
        Err(cause) => {
            eprintln!("{cause}");
            ExitCode::FAILURE
        }
    }
}
