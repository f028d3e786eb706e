//! Reads a length such as the `2 * (n - 1)` of `"g[:2 * (n - 1)]"`.

use gradsmith_ir::*;

use crate::parameter_names::Fault;

const HELP: &str = "write it with integer parameters, named constants, numbers, `+ - * / %` and parentheses";
/// Bounds the recursion.
const LONGEST: usize = 500;
/// The operators, those that bind least first.
const LEVELS: [&[char]; 2] = [&['+', '-'], &['*', '/', '%']];

pub(super) fn read(
    text: &str,
    function: &Declaration,
    types: &Types,
    constants: &[(String, i64)],
) -> Result<Formula, Fault> {
    let mut reader = Reader { rest: text, function, types, constants };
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

struct Reader<'a> {
    rest: &'a str,
    function: &'a Declaration,
    types: &'a Types,
    constants: &'a [(String, i64)],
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
        let rest = self.rest.trim_start();
        let (word, rest) = rest.split_at(
            rest.find(|own: char| !own.is_alphanumeric() && !"_:".contains(own)).unwrap_or(rest.len()),
        );
        self.rest = rest;
        if word.is_empty() {
            return Err("lacks a number or a name".into());
        }
        let all = self.function.all_parameters();
        let Some(index) = (self.function.first_declared()..all.len()).find(|&index| all[index].name == word)
        else {
            let constant = self.constants.iter().find(|own| own.0 == word).map(|own| own.1);
            let unknown = || {
                format!(
                    "names `{word}`, which is no integer parameter of `{}` and no constant",
                    self.function.name
                )
            };
            return word.parse().ok().or(constant).map(Formula::Number).ok_or_else(unknown);
        };
        let Parameter { ty, passing, .. } = all[index];
        let is_integer =
            self.types.is_whole_number(if passing == Passing::Reference { ty.pointee() } else { ty });
        is_integer
            .then_some(Formula::Parameter(index))
            .ok_or_else(|| format!("names `{word}`, which is no integer parameter"))
    }
}

fn apply(op: BinaryOp, left: Formula, right: Formula) -> Result<Formula, String> {
    let (&Formula::Number(one), &Formula::Number(other)) = (&left, &right) else {
        return Ok(Formula::Apply(op, Box::new([left, right])));
    };
    let checked = [i64::checked_add, i64::checked_sub, i64::checked_mul, i64::checked_div, i64::checked_rem];
    checked[op as usize](one, other).map(Formula::Number).ok_or("overflows, or divides by 0".into())
}
