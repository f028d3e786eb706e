//! `gradsmith completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::terminal::Report;

pub fn completions(shell: Shell) -> Report {
    let (mut script, mut report) = (Vec::new(), Report::default());
    clap_complete::generate(shell, &mut Arguments::command(), "gradsmith", &mut script);
    report.say(String::from_utf8_lossy(&script).trim_end());
    report
}
