//! Reads a length such as the `2 * (n - 1)` of `"g[:2 * (n - 1)]"`.

use gradsmith_ir::*;

use crate::parameter_names::Fault;

const HELP: &str = "write it with integer parameters, named constants, numbers, `+ - * / %` and parentheses";
/// Bounds the recursion.
const LONGEST: usize = 500;
/// The operators, those that bind least first.
const LEVELS: [&[char]; 2] = [&['+', '-'], &['*', '/', '%']];

/// What a length belongs to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Request,
    /// It is worked out just before a call, and so may read through a pointer, as `*n` does.
    Rule,
}

/// What stands between `[:` and a `]` at the end.
pub(crate) fn stated_length(selector: &str) -> Option<&str> {
    selector.strip_prefix('[')?.trim_start().strip_prefix(':')?.strip_suffix(']')
}

pub(crate) fn read(
    text: &str,
    owner: Owner,
    function: &Declaration,
    types: &Types,
    constants: &[(String, i64)],
) -> Result<Formula, Fault> {
    let all = function.all_parameters();
    let parameter = |word: &str, is_starred: bool| {
        let index = (function.first_declared()..all.len()).find(|&index| all[index].name == word)?;
        let Parameter { ty, passing, .. } = all[index];
        let points_to_integer =
            passing == Passing::Value && ty.is_pointer() && types.is_whole_number(ty.pointee());
        if is_starred {
            return points_to_integer.then_some(Ok(Formula::Parameter(index)));
        } else if points_to_integer && owner == Owner::Rule {
            return Some(Err(format!("names the pointer `{word}`, whose integer is `*{word}`")));
        }
        Some(integer(
            index,
            word,
            types.is_whole_number(if passing == Passing::Reference { ty.pointee() } else { ty }),
        ))
    };
    Names { function: &function.name, parameter: &parameter, constants }.read(text, owner)
}

pub(crate) fn integer(index: usize, name: &str, is_integer: bool) -> Operand {
    is_integer
        .then_some(Formula::Parameter(index))
        .ok_or_else(|| format!("names `{name}`, which is no integer parameter"))
}

/// Or what is wrong with it.
type Operand = Result<Formula, String>;

/// What the words of a length stand for.
pub(crate) struct Names<'a> {
    pub function: &'a str,
    /// It is told whether a `*` comes before the word.
    pub parameter: &'a dyn Fn(&str, bool) -> Option<Operand>,
    pub constants: &'a [(String, i64)],
}

impl Names<'_> {
    pub fn read(&self, text: &str, owner: Owner) -> Result<Formula, Fault> {
        let mut reader = Reader { rest: text, owner, names: self };
        let read = if text.len() > LONGEST { Err("is too long".into()) } else { reader.level(0) };
        match read {
            Ok(_) if !reader.rest.trim().is_empty() => {
                Err(format!("has `{}` where it should end", reader.rest.trim()))
            }
            Ok(Formula::Number(..0)) => Err("is negative".into()),
            other => other,
        }
        .map_err(|problem| (format!("the length `{}` {problem}", text.trim()), HELP.into()))
    }
}

struct Reader<'a> {
    rest: &'a str,
    owner: Owner,
    names: &'a Names<'a>,
}

impl Reader<'_> {
    fn take(&mut self, symbols: &[char]) -> Option<char> {
        let rest = self.rest.trim_start();
        self.rest = rest.strip_prefix(symbols)?;
        rest.chars().next()
    }

    fn level(&mut self, level: usize) -> Result<Formula, String> {
        let Some(symbols) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.level(level + 1)?;
        while let Some(symbol) = self.take(symbols) {
            let op = BinaryOp::from_symbol(&symbol.to_string()).expect("it is an operator");
            left = apply(op, left, self.level(level + 1)?)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Formula, String> {
        match self.take(&['(', '-']) {
            Some('-') => return apply(BinaryOp::Sub, Formula::Number(0), self.operand()?),
            Some(_) => {
                let inner = self.level(0)?;
                return self.take(&[')']).map(|_| inner).ok_or("lacks a `)`".into());
            }
            None => {}
        }
        let is_pointer = self.owner == Owner::Rule && self.take(&['*']).is_some();
        let rest = self.rest.trim_start();
        let (word, rest) = rest.split_at(
            rest.find(|own: char| !own.is_alphanumeric() && !"_:".contains(own)).unwrap_or(rest.len()),
        );
        self.rest = rest;
        if word.is_empty() {
            return Err("lacks a number or a name".into());
        }
        let Names { function, parameter, constants } = self.names;
        parameter(word, is_pointer).unwrap_or_else(|| {
            if is_pointer {
                return Err(format!("has `*{word}`, and `{word}` is no pointer to an integer"));
            }
            let constant = constants.iter().find(|own| own.0 == word).map(|own| own.1);
            let unknown =
                || format!("names `{word}`, which is no integer parameter of `{function}` and no constant");
            word.parse().ok().or(constant).map(Formula::Number).ok_or_else(unknown)
        })
    }
}

fn apply(op: BinaryOp, left: Formula, right: Formula) -> Result<Formula, String> {
    let (&Formula::Number(one), &Formula::Number(other)) = (&left, &right) else {
        return Ok(Formula::Apply(op, Box::new([left, right])));
    };
    let checked = [i64::checked_add, i64::checked_sub, i64::checked_mul, i64::checked_div, i64::checked_rem];
    checked[op as usize](one, other).map(Formula::Number).ok_or("overflows, or divides by 0".into())
}
