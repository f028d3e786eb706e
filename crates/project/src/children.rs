//! Child processes, and stopping them all when the user interrupts.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// None until someone has undertaken to call `stop_all`.
static GROUPS: Mutex<Option<Vec<u32>>> = Mutex::new(None);

fn groups() -> MutexGuard<'static, Option<Vec<u32>>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on each child leads a process group, which the terminal's Ctrl-C does not reach and `stop_all` does.
pub fn take_charge() {
    groups().get_or_insert_default();
}

/// No child starts while `then` runs, which is to end the process.
pub fn stop_all<T>(then: impl FnOnce() -> T) -> T {
    let groups = groups();
    groups.iter().flatten().for_each(|&leader| stop(leader));
    then()
}

/// Stops a child and all that it has started. Compilers get time to remove their temporary files.
pub fn stop(leader: u32) {
    let group = Pid::from_raw(leader as i32);
    if killpg(group, Signal::SIGTERM).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(20));
        _ = killpg(group, Signal::SIGKILL);
    }
}

/// Call `forget` once it has ended.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let mut groups = groups();
    let Some(groups) = groups.as_mut() else { return command.spawn() };
    let child = command.process_group(0).spawn()?;
    groups.push(child.id());
    Ok(child)
}

pub fn forget(leader: u32) {
    groups().iter_mut().for_each(|groups| groups.retain(|&other| other != leader));
}

pub(crate) fn output(command: &mut Command) -> io::Result<Output> {
    let child = spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let leader = child.id();
    let output = child.wait_with_output();
    forget(leader);
    output
}

/// A child that starts while a program is being written inherits the open file, and the program then cannot run.
pub(crate) fn while_none_starts<T>(write: impl FnOnce() -> T) -> T {
    let _starts = groups();
    write()
}
