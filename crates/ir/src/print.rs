//! The IR as text. Values are numbered in order of appearance, so equal functions print alike.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use crate::*;

pub fn print(function: &Function) -> String {
    let mut printer =
        Printer { values: &function.values, numbers: FxHashMap::default(), text: function.name.clone() };
    if function.kind != FunctionKind::Plain {
        let _ = write!(printer.text, " {:?}", function.kind);
    }
    printer.block(&function.body, 0);
    printer.text + "\n"
}

struct Printer<'a> {
    values: &'a Values,
    numbers: FxHashMap<Value, usize>,
    text: String,
}

impl Printer<'_> {
    fn list(&mut self, values: &[Value], typed: bool) -> String {
        let parts: Vec<String> = values.iter().map(|&value| self.value(value, typed)).collect();
        parts.join(", ")
    }

    fn value(&mut self, value: Value, typed: bool) -> String {
        let ty = type_text(self.values.ty(value));
        let next = self.numbers.len();
        let name = match self.values.constant(value) {
            Some(Const::Float(bits)) => return format!("{:?}: {ty}", f64::from_bits(*bits)),
            Some(constant) => return format!("{constant:?}: {ty}"),
            None => self.values.name(value).map_or("", |name| name),
        };
        let number = self.numbers.entry(value).or_insert(next);
        if typed { format!("{name}%{number}: {ty}") } else { format!("{name}%{number}") }
    }

    fn block(&mut self, block: &Block, depth: usize) {
        let indent = "  ".repeat(depth);
        let params = self.list(&block.params, true);
        let _ = writeln!(self.text, " ({params}) {{");
        for inst in &block.insts {
            let (results, args) = (self.list(&inst.results, true), self.list(&inst.args, false));
            let equals = if results.is_empty() { "" } else { " = " };
            let _ = write!(self.text, "{indent}  {results}{equals}{:?} {args}", inst.op);
            for nested in &inst.blocks {
                self.block(nested, depth + 1);
            }
            self.text.push('\n');
        }
        let yields = self.list(&block.yields, false);
        let _ = write!(self.text, "{indent}}} -> ({yields})");
    }
}

fn type_text(ty: Ty) -> String {
    match ty {
        _ if ty.is_pointer() => type_text(ty.pointee()) + if ty.points_to_const() { " const*" } else { "*" },
        Ty::BOOL => "bool".into(),
        Ty::INT => "int".into(),
        Ty::LONG => "long".into(),
        Ty::DOUBLE => "double".into(),
        _ => format!("type{}", ty.id()),
    }
}
