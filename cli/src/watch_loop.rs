//! Makes pass after pass. Events are only hints: a pass is due when the disk differs from what the last one saw.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use gradsmith_host::children;
use gradsmith_project::{Generation, Snapshot};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use crate::generate::{list_changes, report, summary};
use crate::terminal::{Report, Status};

/// An editor's save is several events, and a change of branch thousands.
const QUIET: Duration = Duration::from_millis(10);
const LONGEST_BURST: Duration = Duration::from_millis(500);
/// Network mounts and some containers give no events.
const POLL: Duration = Duration::from_secs(2);

pub trait Watched {
    /// One pass, and what each of its projects saw.
    fn generate(&mut self) -> (Generation, Vec<Snapshot>);
    fn warm_up(&self);
}

pub fn keep_generating(watched: &mut impl Watched, as_json: bool, exec: Option<&str>) -> Report {
    let mut events = Events::new();
    let mut running: Option<Running> = None;
    for number in 0.. {
        let started = Instant::now();
        let (generation, mut snapshots) = watched.generate();
        // The first line says that a save will now be answered quickly.
        if number == 0 {
            watched.warm_up();
            events.watch(&snapshots);
        }
        let mut report = report(&generation, as_json);
        if report.status == Status::WrongUsage {
            return report;
        }
        if !as_json {
            list_changes(&generation, &mut report);
            report.say(summary(&generation, &report, started.elapsed()));
        }
        let is_good = report.status == Status::Done;
        report.print();
        if let Some(command) = exec.filter(|_| is_good) {
            running.take().into_iter().for_each(Running::stop);
            running = Running::start(command, as_json)
                .map_err(|cause| eprintln!("error: cannot run `{command}`: {cause}"))
                .ok();
        }
        watched.warm_up();
        events.wait_until_outdated(&mut snapshots);
    }
    Report::default()
}

struct Events {
    /// None once the system has refused, which leaves polling.
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    hints: Receiver<()>,
    /// Keeps the channel open without a watcher.
    _sender: mpsc::Sender<()>,
}

impl Events {
    fn new() -> Self {
        let (sender, hints) = mpsc::channel();
        let hint = sender.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                _ = hint.send(());
            }
        });
        Self {
            watcher: watcher.map_err(warn_of_polling).ok(),
            watched: BTreeSet::new(),
            hints,
            _sender: sender,
        }
    }

    /// A folder that was deleted and made again has lost its watch, so each is added anew.
    fn watch(&mut self, snapshots: &[Snapshot]) {
        let folders: BTreeSet<PathBuf> = snapshots.iter().flat_map(Snapshot::folders).collect();
        let Some(watcher) = &mut self.watcher else { return };
        self.watched.difference(&folders).for_each(|folder| _ = watcher.unwatch(folder));
        let mut errors =
            folders.iter().filter_map(|folder| watcher.watch(folder, RecursiveMode::NonRecursive).err());
        if let Some(error) = errors.find(|error| matches!(error.kind, notify::ErrorKind::MaxFilesWatch)) {
            warn_of_polling(error);
            self.watcher = None;
        }
        self.watched = folders;
    }

    fn wait_until_outdated(&mut self, snapshots: &mut [Snapshot]) {
        let searched_by = |all: &[Snapshot]| Vec::from_iter(all.iter().map(Snapshot::searched_folders));
        self.watch(snapshots);
        self.hints.try_iter().for_each(drop);
        let mut searched = searched_by(snapshots);
        while !snapshots.iter_mut().any(Snapshot::is_outdated) {
            if searched != searched_by(snapshots) {
                searched = searched_by(snapshots);
                self.watch(snapshots);
            } else if self.hints.recv_timeout(POLL).is_ok() {
                let started = Instant::now();
                while started.elapsed() < LONGEST_BURST && self.hints.recv_timeout(QUIET).is_ok() {}
            }
        }
    }
}

fn warn_of_polling(error: notify::Error) {
    eprintln!(
        "warning: changes will be noticed only every {} s: {error}\nhelp: raise fs.inotify.max_user_watches and max_user_instances",
        POLL.as_secs()
    );
}

/// The command of `--exec`.
struct Running {
    leader: u32,
    waiter: JoinHandle<()>,
}

impl Running {
    fn start(command: &str, keeps_stdout_clear: bool) -> io::Result<Self> {
        let stdout = if keeps_stdout_clear {
            io::stderr().as_fd().try_clone_to_owned()?.into()
        } else {
            Stdio::inherit()
        };
        let child =
            children::spawn(Command::new("sh").args(["-c", command]).stdin(Stdio::null()).stdout(stdout))?;
        let (leader, command) = (child.id(), command.to_owned());
        let waiter = thread::spawn(move || {
            if let Some(code @ 1..) = children::wait(child).ok().and_then(|status| status.code()) {
                eprintln!("`{command}` exited with status {code}");
            }
        });
        Ok(Self { leader, waiter })
    }

    /// With whatever it has left running in the background.
    fn stop(self) {
        children::stop(self.leader);
        _ = self.waiter.join();
    }
}
