//! Finds what the items of a request's list stand for, whether a source or the build makes the request.

/// A message and a way out.
pub type Fault = (String, String);

pub struct ParameterNames<'a> {
    pub function: &'a str,
    pub names: Vec<&'a str>,
}

impl ParameterNames<'_> {
    /// None if the item is no number.
    pub fn by_position(&self, item: &str) -> Option<Result<usize, Fault>> {
        let position: i64 = item.parse().ok()?;
        let found = usize::try_from(position).ok().filter(|&position| position < self.names.len());
        Some(found.ok_or_else(|| self.lacks(&format!("with index {position}"))))
    }

    pub fn by_name(&self, name: &str) -> Result<usize, Fault> {
        if name.is_empty() {
            return Err(("the list of parameters has an empty item".into(), self.help()));
        }
        self.names.iter().position(|&own| own == name).ok_or_else(|| self.lacks(&format!("named `{name}`")))
    }

    /// `positions` must be in order.
    pub fn check_each_is_listed_once(&self, positions: &[usize]) -> Result<(), Fault> {
        positions.windows(2).find(|pair| pair[0] == pair[1]).map_or(Ok(()), |pair| {
            let message = format!("the parameter `{}` is listed twice", self.names[pair[0]]);
            Err((message, "list each parameter once".into()))
        })
    }

    fn lacks(&self, which: &str) -> Fault {
        (format!("`{}` has no parameter {which}", self.function), self.help())
    }

    fn help(&self) -> String {
        let names = self.names.iter().enumerate().map(|(position, name)| format!("`{name}` ({position})"));
        match names.collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "it has no parameters".into(),
            names => format!("its parameters are {names}"),
        }
    }
}
