//! The `antiphon` command.

use std::process::ExitCode;

use clap::Parser;

use crate::failure::Failure;
use crate::{
    bench, call, chat, check, delete, doctor, import, init, keys, models, replay, report, say, scripted, serve, tokens,
    understand,
};

/// A real-time voice agent media server.
#[derive(Parser)]
#[command(name = "antiphon", version)]
enum Command {
    /// Write an agent to start from.
    Init(init::Args),
    /// Answer calls by SIP and from browsers.
    Serve(Box<serve::Args>),
    /// Check agent files, and exit with 2 if one is wrong or lacks a translation.
    Check(check::Args),
    /// Try an agent's providers from this machine, and print a budget that they can meet.
    Doctor(doctor::Args),
    /// Sum up stored calls: each vendor's speed, errors, usage and cost, and why turns were late.
    Report(report::Args),
    /// Delete a stored call, or all of one caller's, with their recordings and messages.
    Delete(delete::Args),
    /// Store calls and messages from standard input, one JSON object a line.
    Import(import::Args),
    /// Reproduce a call's decisions, or show which would differ under another budget.
    Replay(Box<replay::Args>),
    /// Talk to an agent by typing.
    Chat(chat::Args),
    /// Call an agent by SIP with WAV files or typed words, and save what it says.
    Call(Box<call::Args>),
    /// Make scripted calls to an agent, and check what it says and does.
    Test(scripted::Args),
    /// Show the date, time, answer and digits that are found in each line.
    Understand(understand::Args),
    /// Hear how an agent's voice says a text.
    Say(say::Args),
    /// Prepare the embedded models.
    #[command(subcommand)]
    Models(models::Command),
    /// Keep a tenant's provider keys, encrypted.
    Keys(keys::Args),
    /// Make, list and revoke tokens for the API.
    Tokens(tokens::Args),
    /// Call any SIP agent with recordings, and time its replies.
    Bench(Box<bench::Args>),
}

/// Runs the `antiphon` command on this process's arguments. It starts Tokio itself.
pub fn run_command() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(command: Command) -> Result<(), Failure> {
    choose_cryptography();
    antiphon_telephony::make_room_for_sockets();
    let runtime = tokio::runtime::Runtime::new().map_err(|cause| format!("cannot start threads: {cause}"))?;
    let result = runtime.block_on(async {
        match command {
            Command::Serve(args) => serve::run(*args).await,
            Command::Check(args) => check::run(&args),
            Command::Doctor(args) => doctor::run(args).await,
            Command::Report(args) => report::run(args),
            Command::Delete(args) => delete::run(args),
            Command::Import(args) => import::run(&args),
            Command::Replay(args) => replay::run(&args),
            Command::Chat(args) => chat::run(args).await,
            Command::Call(args) => call::run(*args).await,
            Command::Bench(args) => bench::run(*args).await,
            Command::Say(args) => say::run(args).await,
            Command::Init(args) => init::run(&args),
            Command::Models(command) => models::run(command).await,
            Command::Keys(args) => keys::run(args),
            Command::Tokens(args) => tokens::run(args),
            Command::Test(args) => scripted::run(args).await,
            Command::Understand(args) => Ok(understand::run(args)?),
        }
    });
    // A read of standard input, or a download, must not hold up the exit.
    runtime.shutdown_background();
    result
}

pub fn choose_cryptography() {
    #[allow(deprecated, reason = "the hosted clients use ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
