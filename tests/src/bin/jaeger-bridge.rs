//! Runs a Jaeger from before OTLP, and takes OTLP for it on the usual ports. `scripts/jaeger` starts this.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::ExitCode;

use antiphon_tests::collector::Receiver;
use antiphon_tests::jaeger::Jaeger;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main]
async fn main() -> ExitCode {
    let Some(program) = std::env::args_os().nth(1) else {
        eprintln!("usage: jaeger-bridge PATH/TO/jaeger-all-in-one");
        return ExitCode::from(2);
    };
    run(program.as_ref()).await.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run(program: &Path) -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut jaeger = Jaeger::start(program, 16686).await?;
    let _receiver =
        Receiver::bind((Ipv4Addr::LOCALHOST, 4318).into(), (Ipv4Addr::LOCALHOST, 4317).into(), jaeger.bridge())
            .await
            .map_err(|error| io::Error::other(format!("cannot take OTLP on ports 4317 and 4318: {error}")))?;
    println!("Jaeger is at http://{} and takes OTLP on 4317 (gRPC) and 4318 (HTTP). Ctrl-C stops it.", jaeger.query);
    tokio::select! {
        biased;
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        () = jaeger.exited() => Err(io::Error::other("Jaeger stopped")),
    }
}
