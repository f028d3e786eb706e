//! A progress bar on stderr, if that is a terminal and the work takes long.

use std::time::{Duration, Instant};

use gradsmith_project::Progress;
use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(300);

pub fn with_progress<T>(work: impl FnOnce(&(dyn Fn(Progress) + Sync)) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} [{bar:30}] {pos}/{len}").expect("the template is valid");
    let (bar, started) = (ProgressBar::no_length().with_style(style.progress_chars("=> ")), Instant::now());
    let result = work(&|Progress { activity, done, known }| {
        if started.elapsed() > PATIENCE {
            bar.set_message(activity);
            bar.update(|state| {
                state.set_len(known as u64);
                state.set_pos(done as u64);
            });
        }
    });
    bar.finish_and_clear();
    result
}
