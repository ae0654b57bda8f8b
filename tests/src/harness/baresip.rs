//! baresip, a softphone that we did not write, with a WAV file for a microphone and another for a speaker.

use std::net::UdpSocket;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use antiphon_phone::soon;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Sound, signal, speech};

const MODULE_FOLDERS: [&str; 3] =
    ["/usr/lib/baresip/modules", "/opt/homebrew/lib/baresip/modules", "/usr/local/lib/baresip/modules"];
const MISSING: &str = "baresip is needed: install baresip-core (Debian) or baresip (Homebrew)";

/// Where baresip runs, and what it offers.
#[derive(Clone, Copy)]
pub struct Softphone<'a> {
    /// `PCMU`, `G722` or `opus`.
    pub codec: &'a str,
    /// Whether it insists on SRTP.
    pub encrypted: bool,
    /// Its own IPv4 address.
    pub address: &'a str,
    /// A command that runs it, such as `nsenter`.
    pub launcher: &'a [String],
}

/// A running baresip, which is killed when this is dropped. If the test has failed, its log is shown.
pub struct Baresip {
    child: Child,
    folder: TempDir,
    _dns: UdpSocket,
}

impl Baresip {
    /// Dials `uri` from loopback with one codec, says `said` and then listens.
    pub fn dial(uri: &str, codec: &str, said: &[i16]) -> Self {
        Self::dial_from(Softphone { codec, encrypted: false, address: "127.0.0.1", launcher: &[] }, uri, said)
    }

    /// The same from any softphone.
    pub fn dial_from(softphone: Softphone, uri: &str, said: &[i16]) -> Self {
        let account = format!("<sip:caller@{}>;regint=0", softphone.address);
        Self::start(softphone, &account, "", &["-e", &format!("/dial {uri}")], said)
    }

    /// With this account, more lines of configuration, and more arguments. It says `said` in each call.
    pub fn start(softphone: Softphone, account: &str, settings: &str, arguments: &[&str], said: &[i16]) -> Self {
        let Softphone { codec, encrypted, address, launcher } = softphone;
        let folder = TempDir::new().unwrap();
        let here = folder.path().display();
        let rate = match codec {
            "opus" => 48_000,
            "G722" => 16_000,
            _ => 8_000,
        };
        let modules = MODULE_FOLDERS.into_iter().find(|modules| Path::new(modules).is_dir()).expect(MISSING);
        // baresip hangs up when the file ends.
        let silence = |seconds| speech::silence(Duration::from_secs(seconds));
        let microphone = [&silence(1), said, &silence(90)].concat();
        Sound(microphone).write(&folder.path().join("microphone.wav"), rate);
        // It needs no name looked up, and is kept from the machine's own resolver.
        let dns = UdpSocket::bind("127.0.0.1:0").unwrap();
        let resolver = dns.local_addr().unwrap();
        let config = format!(
            "sip_listen {address}:0\nnet_interface {address}\ndns_server {resolver}\n\
             audio_source aufile,{here}/microphone.wav\naudio_player aubridge,speaker\naudio_alert aubridge,bell\n\
             opus_stereo no\nopus_sprop_stereo no\nsnd_path {here}\nmodule_path {modules}\n\
             module g711.so\nmodule g722.so\nmodule opus.so\nmodule srtp.so\nmodule aufile.so\nmodule aubridge.so\n\
             module sndfile.so\nmodule_app account.so\nmodule_app menu.so\n{settings}"
        );
        std::fs::write(folder.path().join("config"), config).unwrap();
        let encryption = if encrypted { ";mediaenc=srtp-mand" } else { "" };
        let account = format!("{account};audio_codecs={codec}/{rate}/1{encryption}\n");
        std::fs::write(folder.path().join("accounts"), account).unwrap();
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        let mut words = launcher.iter().map(String::as_str).chain(["baresip"]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments).args(["-4", "-s", "-f"]).arg(folder.path());
        command.stdin(Stdio::null()).stderr(log.try_clone().unwrap()).stdout(log).kill_on_drop(true);
        Self { child: command.spawn().expect(MISSING), folder, _dns: dns }
    }

    /// What it has printed so far, with every SIP message.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.folder.path().join("log")).unwrap_or_default()).into_owned()
    }

    /// Hangs up, and gives what was decoded, call after call.
    pub async fn hang_up(mut self) -> Sound {
        signal(self.child.id().unwrap(), "TERM").await;
        soon(self.child.wait()).await.unwrap();
        let mut dumps: Vec<_> = self.folder.path().read_dir().unwrap().map(|file| file.unwrap().path()).collect();
        dumps.retain(|path| path.to_string_lossy().ends_with("-dec.wav"));
        dumps.sort();
        Sound(dumps.iter().flat_map(|path| Sound::read(path, 0).0).collect())
    }
}

impl Drop for Baresip {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- baresip\n{}", self.log());
        }
    }
}
