//! Four network namespaces in a row: the server's, its router's, the caller's router's and the caller's.
//!
//! The test runs again as a process in a new namespace, which is the server's and holds the mocks on its loopback. No
//! link leads out of the four, and they end with the test.

use std::process::{Child, Command, Stdio};

/// The server's own address, its router's public one, the caller's router's, and the caller's own.
pub const SERVER: &str = "10.1.0.2";
pub const SERVER_PUBLIC: &str = "203.0.113.1";
const CALLER_PUBLIC: &str = "203.0.113.2";
pub const CALLER: &str = "10.2.0.2";
/// What the server's router forwards.
pub const SIP_PORT: u16 = 5060;
pub const RTP_PORTS: &str = "40000-40003";

const INSIDE: &str = "ANTIPHON_TEST_NAMESPACE";
const NEEDED: &str = "unshare, nsenter, ip and nft are needed, and root or user namespaces";

fn own_namespace() -> String {
    std::fs::read_link("/proc/self/ns/net").unwrap().display().to_string()
}

/// Runs the present test in a namespace of its own, and says whether this process is that run.
pub fn is_inside() -> bool {
    if let Ok(outer) = std::env::var(INSIDE) {
        let interfaces = std::fs::read_to_string("/proc/net/route").unwrap().lines().count();
        assert!(outer.starts_with("net:") && outer != own_namespace() && interfaces <= 1, "this is no new namespace");
        return true;
    }
    let mut again = Command::new("unshare");
    if !Command::new("unshare").args(["--net", "true"]).output().expect(NEEDED).status.success() {
        again.args(["--user", "--map-root-user"]);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    again.arg("--net").arg(std::env::current_exe().unwrap()).args(["--exact", &test, "--nocapture"]);
    let output = again.env(INSIDE, own_namespace()).output().expect(NEEDED);
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && out.contains("1 passed"), "{out}{errors}\n({NEEDED})");
    false
}

/// A process that keeps a namespace until its input closes.
struct Host(Child);

impl Host {
    fn new() -> Self {
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", "echo; exec cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect(NEEDED);
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).expect(NEEDED);
        Self(child)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn entering(process: u32) -> [String; 2] {
    ["nsenter".into(), format!("--net=/proc/{process}/ns/net")]
}

fn configure(process: u32, script: &str) {
    let [program, namespace] = entering(process);
    let script = format!("PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; {script}");
    let output = Command::new(program).args([&namespace, "sh", "-ec", &script]).output().expect(NEEDED);
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

fn interface(name: &str, address: &str) -> String {
    format!("ip address add {address}/24 dev {name}; ip link set {name} up;")
}

/// Gives each flow out a random port, and lets nothing in but replies and what is `forwarded`.
fn nat(forwarded: &str) -> String {
    format!(
        "nft -f - <<END\ntable ip router {{\n\
         chain going {{ type nat hook postrouting priority 100; oifname wan masquerade random; }}\n\
         chain coming {{ type nat hook prerouting priority -100; {forwarded} }}\n\
         chain through {{ type filter hook forward priority 0; iifname wan ct state new ct status & dnat == 0 drop; }}\n\
         chain own {{ type filter hook input priority 0; iifname wan drop; }}\n}}\nEND"
    )
}

pub struct Network {
    hosts: [Host; 3],
}

impl Network {
    /// A router that does not translate only routes.
    pub fn new(server_is_behind_nat: bool, caller_is_behind_nat: bool) -> Self {
        let hosts = [(); 3].map(|()| Host::new());
        let (server, [near, far, caller]) = (std::process::id(), [0, 1, 2].map(|nth| hosts[nth].0.id()));
        let cable =
            |name, other_name, to| format!("ip link add name {name} type veth peer name {other_name} netns {to}");
        configure(near, &[cable("lan", "eth0", server), cable("wan", "wan", far)].join(";"));
        configure(far, &cable("lan", "eth0", caller));

        let forwarded = format!("iifname wan udp dport {{ {SIP_PORT}, {RTP_PORTS} }} dnat to {SERVER};");
        for (host, address, router, public, other, rules) in [
            (server, SERVER, near, SERVER_PUBLIC, CALLER_PUBLIC, server_is_behind_nat.then(|| nat(&forwarded))),
            (caller, CALLER, far, CALLER_PUBLIC, SERVER_PUBLIC, caller_is_behind_nat.then(|| nat(""))),
        ] {
            let gateway = address.replace(".0.2", ".0.1");
            let links = interface("lan", &gateway) + &interface("wan", public);
            let routing = format!("ip route add default via {other}; echo 1 >/proc/sys/net/ipv4/ip_forward;");
            configure(router, &format!("{links} {routing} {}", rules.unwrap_or_default()));
            configure(host, &format!("{} ip route add default via {gateway}", interface("eth0", address)));
        }
        Self { hosts }
    }

    /// What runs a program in the caller's namespace.
    pub fn at_caller(&self) -> [String; 2] {
        entering(self.hosts[2].0.id())
    }
}
