//! Finds the servers' programs, and runs their clients.

use std::{env, fs, path::PathBuf, process::Command};

use tokio::time::timeout;

use crate::harness::PATIENCE;

/// Names a conda environment, whose MySQL and RabbitMQ then take the place of Debian's MariaDB and RabbitMQ.
const CONDA_VARIABLE: &str = "DOORBUSTER_TEST_CONDA";

/// Panics if it is missing. `package` is Debian's.
pub fn program(name: &str, package: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders: Vec<_> = versions.map(|version| version.path().join("bin")).max().into_iter().collect();
    // The RabbitMQ commands on Debian's PATH are wrappers, for the system's own server.
    folders.push("/usr/lib/rabbitmq/bin".into());
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.push("/usr/sbin".into());
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()).unwrap_or_else(|| {
        panic!("this test needs {name}: run scripts/test, which installs it, or `apt-get install {package}`")
    })
}

/// Runs a script from tests/peers, with the packages that are listed there.
pub fn peer(script: &str) -> Command {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let python = root.join("target/venv/bin/python");
    assert!(python.is_file(), "this test needs {}: run scripts/test, which installs it", python.display());
    let mut command = Command::new(python);
    command.args(["-B", "-u"]).arg(root.join("tests/peers").join(script));
    command
}

/// `None` unless a conda environment is chosen. Panics if that lacks the program.
pub(super) fn conda_program(name: &str) -> Option<PathBuf> {
    let prefix = PathBuf::from(env::var_os(CONDA_VARIABLE)?);
    // RabbitMQ's commands in `bin` are wrappers, for a server that lives in the environment.
    let path = prefix.join(if name.starts_with("rabbitmq") { "lib/rabbitmq/sbin" } else { "bin" }).join(name);
    assert!(
        path.is_file(),
        "{CONDA_VARIABLE} is set, and {} is missing: run scripts/test, which installs it, or \
         `micromamba create -p {} -c conda-forge mysql-server=8.4 rabbitmq-server=4`",
        path.display(),
        prefix.display()
    );
    Some(path)
}

/// What it printed if it succeeded, or else its complaint.
pub async fn output_of(command: Command) -> Result<String, String> {
    let mut command = tokio::process::Command::from(command);
    let output = timeout(PATIENCE, command.kill_on_drop(true).output()).await;
    let output = output.unwrap_or_else(|_| panic!("{command:?} did not finish")).unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}
