//! `gradsmith doctor`.

use gradsmith_diagnostics::Error;
use gradsmith_project::{Check, Finding, check_installation};

use crate::terminal::{Report, Status};

pub fn doctor() -> Result<Report, Error> {
    let mut report = Report::default();
    for Check { subject, finding } in check_installation()? {
        let (verdict, details) = match finding {
            Finding::Works(found) => ("ok", found),
            Finding::Lacking(error) => ("absent", error.to_string()),
            Finding::Broken(error) => {
                report.status = Status::Failed;
                ("error", error.to_string())
            }
        };
        report.say(format!("{verdict:8}{subject}: {}", details.trim_end().replace('\n', "\n        ")));
    }
    Ok(report)
}
