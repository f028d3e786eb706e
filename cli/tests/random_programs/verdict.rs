//! How the check of one program ended.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// In both modes, at each point that is well conditioned.
    Right,
    /// No point is.
    Unchecked,
    /// The program does not compile, or its behaviour is not defined: the fault of whoever wrote it.
    Invalid,
    Refused,
    Wrong,
    /// gradsmith did, or its code did, or that code does not compile.
    Crashed,
}

impl Kind {
    pub const ALL: [Kind; 6] =
        [Kind::Right, Kind::Unchecked, Kind::Invalid, Kind::Refused, Kind::Wrong, Kind::Crashed];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Kind::Right | Kind::Unchecked)
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub kind: Kind,
    pub detail: String,
}

impl Verdict {
    /// A refusal must give the same reason, or any program that does not compile would do.
    pub fn is_like(&self, other: &Verdict) -> bool {
        self.kind == other.kind && (self.kind != Kind::Refused || self.detail == other.detail)
    }
}

/// From lines such as `7 wrong at n = 3, ...`, which the harness prints. Each has a program's number.
pub fn read_verdicts(output: &str) -> impl Iterator<Item = (usize, Verdict)> {
    output.lines().map(|line| {
        let mut words = line.splitn(3, ' ');
        let (number, name) = (words.next().and_then(|word| word.parse().ok()), words.next());
        let kind = Kind::ALL.into_iter().find(|kind| Some(kind.name().as_str()) == name);
        let (number, kind) = number.zip(kind).unwrap_or_else(|| panic!("the harness printed {line:?}"));
        (number, Verdict { kind, detail: words.next().unwrap_or_default().into() })
    })
}
