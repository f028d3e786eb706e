//! Child processes, and stopping them all when the user interrupts.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal, killpg, signal};
use nix::unistd::Pid;

/// For compilers to remove their temporary files, and for a child to stop groups of its own, as gradsmith does.
const GRACE: Duration = Duration::from_millis(500);

/// None until someone has undertaken to call `stop_all`.
static GROUPS: Mutex<Option<Vec<u32>>> = Mutex::new(None);

fn groups() -> MutexGuard<'static, Option<Vec<u32>>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on each child leads a process group, which the terminal's Ctrl-C does not reach and `stop_all` does.
pub fn take_charge() {
    groups().get_or_insert_default();
}

/// A limit on the size of files then gives an error that names the file, as a full disk does, and kills nobody.
pub fn survive_file_size_limit() {
    extern "C" fn carry_on(_: i32) {}
    // SAFETY: the handler does nothing. Children would inherit an ignored signal, but not a handler.
    _ = unsafe { signal(Signal::SIGXFSZ, SigHandler::Handler(carry_on)) };
}

/// No child starts while `then` runs, which is to end the process.
pub fn stop_all<T>(then: impl FnOnce() -> T) -> T {
    let groups = groups();
    stop_groups(groups.as_deref().unwrap_or_default());
    then()
}

/// Stops a child and all that it has started.
pub fn stop(leader: u32) {
    let is_ours = groups().iter().flatten().any(|&other| other == leader);
    if is_ours {
        stop_groups(&[leader]);
        forget(leader);
    }
}

fn stop_groups(leaders: &[u32]) {
    leaders.iter().for_each(|&leader| _ = signal_group(leader, Some(Signal::SIGTERM)));
    let started = Instant::now();
    while started.elapsed() < GRACE && leaders.iter().any(|&leader| signal_group(leader, None)) {
        std::thread::sleep(Duration::from_millis(2));
    }
    leaders.iter().for_each(|&leader| _ = signal_group(leader, Some(Signal::SIGKILL)));
}

/// Whether anyone is in the group.
fn signal_group(leader: u32, signal: Option<Signal>) -> bool {
    killpg(Pid::from_raw(leader as i32), signal).is_ok()
}

/// Waits for a child that may leave others behind. Once its group is empty, the number may go to a stranger.
pub fn wait(mut child: Child) -> io::Result<ExitStatus> {
    let status = child.wait();
    if !signal_group(child.id(), None) {
        forget(child.id());
    }
    status
}

/// Give the child to `wait`.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let mut groups = groups();
    let Some(groups) = groups.as_mut() else { return command.spawn() };
    let child = command.process_group(0).spawn()?;
    groups.push(child.id());
    Ok(child)
}

fn forget(leader: u32) {
    groups().iter_mut().for_each(|groups| groups.retain(|&other| other != leader));
}

pub fn output(command: &mut Command) -> io::Result<Output> {
    output_of(spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?)
}

/// A child that waits for a byte on its standard input. It is stopped if this is dropped.
pub struct Waiting(Option<Child>);

impl Waiting {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())).map(Some).map(Self)
    }

    pub fn release(mut self) -> io::Result<Output> {
        let mut child = self.0.take().expect("only `drop` takes it");
        // If it has ended already, its status tells.
        _ = child.stdin.take().expect("it is piped").write_all(b"\n");
        output_of(child)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            _ = child.kill();
            _ = wait(child);
        }
    }
}

fn output_of(child: Child) -> io::Result<Output> {
    let leader = child.id();
    let output = child.wait_with_output();
    forget(leader);
    output
}

/// A child that starts while a program is being written inherits the open file, and the program then cannot run.
pub fn while_none_starts<T>(write: impl FnOnce() -> T) -> T {
    let _starts = groups();
    write()
}
