//! How far a pass has come.

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub activity: &'static str,
    pub done: usize,
    /// It grows as tasks uncover others.
    pub known: usize,
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);
