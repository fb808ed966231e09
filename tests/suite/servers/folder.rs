//! A server's temporary folder, which does not outlive the test process, and the user that owns it.

use std::{
    env,
    ffi::OsStr,
    fs::{self, Permissions},
    io::Write,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use super::program;

/// The databases refuse to run as root.
const NOBODY: u32 = 65_534;

pub struct ServerFolder {
    path: PathBuf,
    /// A process of its own, because destructors run neither for a static nor after SIGKILL.
    janitor: Child,
}

impl ServerFolder {
    pub fn new() -> Self {
        program("pgrep", "procps");
        let path = tempfile::Builder::new().prefix("doorbuster-server-").tempdir().unwrap().keep();
        let mut janitor = Command::new("sh");
        janitor.args(["-c", include_str!("janitor.sh"), "janitor"]).arg(&path);
        // Its own group keeps it from a Ctrl-C that is meant for the tests.
        janitor.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let folder = Self { janitor: janitor.spawn().unwrap(), path };
        chown(&folder.path, other_user(), other_user()).unwrap();
        folder
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The full path, as text for a setting.
    pub fn join(&self, name: &str) -> String {
        self.path.join(name).display().to_string()
    }

    /// Only the owner may read it, as servers demand of keys. Gives the full path.
    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(&path, other_user(), other_user()).unwrap();
        path
    }

    /// Runs in this folder, as its owner, with none of the caller's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).env("LANG", "C.UTF-8");
        command.env("HOME", &self.path).env("TMPDIR", &self.path).current_dir(&self.path).stdin(Stdio::null());
        if let Some(user) = other_user() {
            command.uid(user).gid(user);
        }
        command
    }

    /// Names the process to end, with its descendants, before the folder is removed.
    pub(super) fn set_running(&self, pid: Option<u32>) {
        let line = pid.map(|pid| pid.to_string()).unwrap_or_default() + "\n";
        self.janitor.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
    }
}

impl Drop for ServerFolder {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.janitor.wait();
    }
}

fn other_user() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}
