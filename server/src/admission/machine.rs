//! The cores and the memory that this process may have, under cgroups of either version.

use std::path::{Path, PathBuf};

const MEGABYTE: f64 = 1_048_576.0;

pub(super) struct Machine {
    root: PathBuf,
    /// Before any quota.
    processors: f64,
    /// The folders of our cgroups and of all above them, since each may set a limit.
    cgroups: Vec<PathBuf>,
}

impl Machine {
    pub(super) fn this() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self::under(Path::new("/"), threads)
    }

    /// `threads` has been rounded down to a whole quota, so the processors that are allowed are read anew.
    pub(super) fn under(root: &Path, threads: usize) -> Self {
        let (mounts, mut cgroups) = (root.join("sys/fs/cgroup"), Vec::new());
        for line in read(&root.join("proc/self/cgroup")).lines() {
            let Some((controllers, path)) = line.split_once(':').and_then(|(_, rest)| rest.split_once(':')) else {
                continue;
            };
            // A container may see only its own cgroup, at the top of the mount. Version 2 names no controller.
            for mount in controllers.split(',').filter(|name| ["", "cpu", "memory"].contains(name)) {
                let own = Path::new(path.trim_start_matches('/'));
                cgroups.extend(own.ancestors().map(|path| mounts.join(mount).join(path)).filter(|it| it.is_dir()));
            }
        }
        let processors = allowed_processors(&read(&root.join("proc/self/status")));
        let online = count_of(read(&root.join("sys/devices/system/cpu/online")).trim());
        let processors = processors.zip(online).map_or(threads, |(allowed, online)| allowed.min(online));
        Self { root: root.to_owned(), processors: processors as f64, cgroups }
    }

    pub(super) fn cores(&self) -> f64 {
        self.cgroups.iter().filter_map(|cgroup| quota(cgroup)).fold(self.processors, f64::min)
    }

    /// In megabytes, counting what the kernel can take back from its cache of files.
    pub(super) fn free_memory(&self) -> Option<f64> {
        let system = field(&read(&self.root.join("proc/meminfo")), "MemAvailable:").map(|kilobytes| kilobytes * 1024.0);
        let least = self.cgroups.iter().filter_map(|cgroup| bytes_left(cgroup)).chain(system).reduce(f64::min);
        least.map(|bytes| bytes.max(0.0) / MEGABYTE)
    }
}

/// A file that is missing sets no limit.
fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

fn number(cgroup: &Path, file: &str) -> Option<f64> {
    read(&cgroup.join(file)).trim().parse().ok()
}

fn field(table: &str, name: &str) -> Option<f64> {
    table.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.split_whitespace().next()?.parse().ok())
}

fn allowed_processors(status: &str) -> Option<usize> {
    count_of(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?.trim())
}

/// Of a list such as `0-3,8`.
fn count_of(list: &str) -> Option<usize> {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)? + 1)
    };
    list.split(',').map(length).sum()
}

fn quota(cgroup: &Path) -> Option<f64> {
    let (quota, period): (f64, f64) = match read(&cgroup.join("cpu.max")).trim().split_once(' ') {
        Some((quota, period)) => (quota.parse().ok()?, period.parse().ok()?),
        None => (number(cgroup, "cpu.cfs_quota_us")?, number(cgroup, "cpu.cfs_period_us")?),
    };
    Some(quota / period).filter(|&cores| cores > 0.0)
}

fn bytes_left(cgroup: &Path) -> Option<f64> {
    let limits = ["memory.max", "memory.high", "memory.limit_in_bytes"];
    let limit = limits.iter().filter_map(|file| number(cgroup, file)).reduce(f64::min)?;
    let used = number(cgroup, "memory.current").or_else(|| number(cgroup, "memory.usage_in_bytes"))?;
    let stat = read(&cgroup.join("memory.stat"));
    // In version 1, only the totals cover the cgroups below.
    let cached = |name: &str| field(&stat, &format!("total_{name}")).or_else(|| field(&stat, name)).unwrap_or(0.0);
    Some(limit - used + cached("inactive_file") + cached("active_file"))
}
