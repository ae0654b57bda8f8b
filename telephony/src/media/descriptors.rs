//! Room for the sockets of many calls. One on hosted models takes six, and systems often allow 1,024 unless asked.

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::STDERR_FILENO;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The first that is granted stands. macOS may grant no more than the second, whatever its hard limit says.
const WANTED: [u64; 2] = [1 << 20, 10_240];
/// The table for this many takes 128 KiB.
const MADE_READY: u64 = 16_384;

/// Raises the process's limit on open files as far as its hard limit allows. Call it before any thread is started.
pub fn make_room_for_sockets() {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return };
    let is_granted = |&limit: &u64| setrlimit(Resource::RLIMIT_NOFILE, limit, hard).is_ok();
    let limit = WANTED.into_iter().map(|wanted| wanted.min(hard).max(soft)).find(is_granted).unwrap_or(soft);
    // Linux doubles its table of descriptors when it is full. In a process with threads that stops whoever opens one
    // for tens of milliseconds, and with them the calls that they carry.
    let highest = limit.min(MADE_READY) as i32 - 1;
    let _ = fcntl(STDERR_FILENO, FcntlArg::F_DUPFD_CLOEXEC(highest)).map(nix::unistd::close);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_limit_is_raised() {
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, 256, hard).unwrap();
        make_room_for_sockets();
        assert!(getrlimit(Resource::RLIMIT_NOFILE).unwrap().0 >= hard.min(10_240));
    }
}
