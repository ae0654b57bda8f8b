//! Limits, read from the files that each kind of machine shows.

use crate::admission::machine::Machine;

const MB: u64 = 1 << 20;

/// The cores and free megabytes of a machine that has 8 processors, 4 GB available, and these files too.
fn limits(files: &[(&str, &str)]) -> (f64, Option<f64>) {
    let root = tempfile::tempdir().unwrap();
    let plain = [
        ("proc/meminfo", "MemTotal:  8388608 kB\nMemAvailable:    4194304 kB\n"),
        ("proc/self/status", "Cpus_allowed:\tffff\nCpus_allowed_list:\t0-15\n"),
        ("sys/devices/system/cpu/online", "0-7\n"),
    ];
    for (path, text) in plain.iter().chain(files) {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let machine = Machine::under(root.path(), 1);
    (machine.cores(), machine.free_memory())
}

#[test]
fn with_no_cgroup_the_machine_and_affinity_are_the_limits() {
    assert_eq!(limits(&[]), (8.0, Some(4096.0)));
    assert_eq!(limits(&[("proc/self/status", "Cpus_allowed_list:\t0-1,5\n")]).0, 3.0);
}

#[test]
fn a_system_with_no_proc_gives_its_threads_and_no_memory() {
    let machine = Machine::under(tempfile::tempdir().unwrap().path(), 6);
    assert_eq!((machine.cores(), machine.free_memory()), (6.0, None));
}

#[test]
fn the_tightest_limit_above_a_service_holds_and_cached_files_count_as_free() {
    let found = limits(&[
        ("proc/self/cgroup", "0::/voice.slice/antiphon.service\n"),
        ("sys/fs/cgroup/voice.slice/cpu.max", "150000 100000\n"),
        ("sys/fs/cgroup/voice.slice/memory.max", "max\n"),
        ("sys/fs/cgroup/voice.slice/antiphon.service/cpu.max", "max 100000\n"),
        ("sys/fs/cgroup/voice.slice/antiphon.service/memory.max", &(900 * MB).to_string()),
        ("sys/fs/cgroup/voice.slice/antiphon.service/memory.high", &(512 * MB).to_string()),
        ("sys/fs/cgroup/voice.slice/antiphon.service/memory.current", &(500 * MB).to_string()),
        ("sys/fs/cgroup/voice.slice/antiphon.service/memory.stat", &format!("inactive_file {MB}\nactive_file {MB}\n")),
    ]);
    assert_eq!(found, (1.5, Some(14.0)));
}

#[test]
fn a_container_on_version_1_sees_its_own_cgroup_at_the_top() {
    let found = limits(&[
        ("proc/self/cgroup", "4:memory:/docker/5f3a\n2:cpu,cpuacct:/docker/5f3a\nrubbish\n"),
        ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
        ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", &(256 * MB).to_string()),
        ("sys/fs/cgroup/memory/memory.usage_in_bytes", &(200 * MB).to_string()),
        ("sys/fs/cgroup/memory/memory.stat", &format!("inactive_file 0\ntotal_inactive_file {}\n", 44 * MB)),
    ]);
    assert_eq!(found, (0.5, Some(100.0)));
}

#[test]
fn version_1_writes_no_limit_as_a_number() {
    let found = limits(&[
        ("proc/self/cgroup", "4:memory:/\n1:cpu:/\n"),
        ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"),
        ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ("sys/fs/cgroup/memory/memory.usage_in_bytes", "4096\n"),
    ]);
    assert_eq!(found, (8.0, Some(4096.0)));
}
