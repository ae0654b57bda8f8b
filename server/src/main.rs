//! The `antiphon` binary.

fn main() -> std::process::ExitCode {
    antiphon::run_command()
}
