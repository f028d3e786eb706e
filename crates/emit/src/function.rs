//! Writes one function: its signature, and each instruction that is not a branch or a loop.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::accesses::Accesses;
use crate::code::Linkage;
use crate::expression::{Expr, Form, Precedence, list};
use crate::literals::NULL;
use crate::names::Names;
use crate::placement::repeat_addresses;
use crate::regions::{Scope, Variable};
use crate::spelling::Speller;

/// A local up to this size is zeroed, which spares warnings about paths that cannot be taken.
const LARGEST_ZEROED_LOCAL: u64 = 256;

#[derive(Clone)]
pub(crate) struct FunctionText {
    pub signature: String,
    pub definition: String,
    /// As C++ has them.
    pub parameter_names: Vec<String>,
}

pub(crate) struct Writer<'a> {
    pub speller: &'a Speller<'a>,
    pub linkage: &'a Linkage<'a>,
    /// The name of the tape, which in a team is the thread's.
    pub tape: String,
    pub values: &'a Values,
    pub uses: SecondaryMap<Value, usize>,
    /// Pointers to the first of several elements.
    indexed: FxHashSet<Value>,
    accesses: Accesses,
    pub names: Names<'a>,
    pub exprs: FxHashMap<Value, Expr>,
    /// The arguments of each value that is written out at its use.
    pub inlined: FxHashMap<Value, &'a [Value]>,
    pub variables: Vec<Variable>,
    pub variable_of: FxHashMap<Value, usize>,
    pub guard_names: FxHashMap<Value, String>,
    pub lines: Vec<String>,
}

/// An entry takes its first parameters as the original does, and owns the tape.
pub(crate) fn write_function(
    speller: &Speller,
    linkage: &Linkage,
    id: FuncId,
    is_entry: bool,
) -> FunctionText {
    let function = repeat_addresses(&linkage.functions[id]);
    let body = &function.body;
    let mut indexed = FxHashSet::default();
    body.walk(&mut |inst| indexed.extend(inst.args.first().filter(|_| inst.op == Op::Index)));
    let mut writer = Writer {
        speller,
        linkage,
        tape: "tape".into(),
        values: &function.values,
        uses: body.count_uses(),
        indexed,
        accesses: Accesses::find(&speller.module.types, &function),
        names: Names::within(&linkage.reserved),
        exprs: FxHashMap::default(),
        inlined: FxHashMap::default(),
        variables: Vec::new(),
        variable_of: FxHashMap::default(),
        guard_names: FxHashMap::default(),
        lines: Vec::new(),
    };
    let declared =
        if is_entry { speller.module.declarations[function.origin].all_parameters() } else { Vec::new() };
    let (mut parameters, parameter_names): (Vec<String>, Vec<String>) = body
        .params
        .iter()
        .enumerate()
        .map(|(index, &param)| writer.parameter(param, declared.get(index)))
        .unzip();
    match (linkage.needs_tape(id), is_entry) {
        (true, _) if speller.is_on_gpu.get() => parameters.extend(writer.provide_gpu_tape(id, is_entry)),
        (true, true) => writer.lines.push("Tape tape;".into()),
        (true, false) => parameters.push("Tape& tape".into()),
        (false, _) => {}
    }
    let types: Vec<Ty> = body.yields.iter().map(|&value| function.values.ty(value)).collect();
    let outputs: Vec<String> = if types.len() > 1 {
        body.yields.iter().map(|&value| writer.output_name(value)).collect()
    } else {
        Vec::new()
    };
    parameters.extend(types.iter().zip(&outputs).map(|(&ty, name)| format!("{}& {name}", speller.ty(ty))));

    writer.statements(body, &mut Scope::default());
    let results: Vec<Expr> =
        body.yields.iter().zip(&types).map(|(&value, &ty)| speller.coerce(&writer.expr(value), ty)).collect();
    match &results[..] {
        [result] => writer.lines.push(format!("return {};", result.bare())),
        _ => writer.lines.extend(results.iter().zip(&outputs).map(|(result, name)| result.assigned_to(name))),
    }
    let returned = if let [ty] = types[..] { speller.ty(ty) } else { "void".into() };
    let attribute = match linkage.recursive.contains(&id) && !speller.is_on_gpu.get() {
        _ if function.kind == FunctionKind::Piece => "GRADSMITH_NOT_INLINED ",
        true => "GRADSMITH_RECURSIVE ",
        false => "",
    };
    let space = match (function.is_kernel(), speller.is_on_gpu.get()) {
        // A derivative needs more registers, so the original's least number of blocks is no aim for it.
        (true, _) => match speller.module.declarations[function.origin].most_threads {
            Some(threads) => &format!("__global__ __launch_bounds__({threads}) "),
            None => "__global__ ",
        },
        (false, true) => "__device__ ",
        (false, false) => "",
    };
    let signature = format!("{space}{attribute}{returned} {}({})", linkage.names[&id], parameters.join(", "));
    let definition = format!("{signature} {{\n{}}}\n", indented(&writer.lines));
    FunctionText { signature, definition, parameter_names }
}

/// Each line ends in `{` if it opens a block, and starts with `}` if it closes one.
fn indented(lines: &[String]) -> String {
    let (mut text, mut depth) = (String::new(), 1_usize);
    for line in lines {
        depth -= usize::from(line.starts_with('}'));
        text.extend(std::iter::repeat_n("  ", depth.min(40)).chain([line.as_str(), "\n"]));
        depth += usize::from(line.ends_with('{'));
    }
    text
}

impl<'a> Writer<'a> {
    pub fn new_name(&mut self, value: Value) -> String {
        self.names.declare(self.values.name(value).map(AsRef::as_ref))
    }

    fn output_name(&mut self, value: Value) -> String {
        self.names.declare(Some(&self.values.name(value).map_or("out".into(), |name| format!("{name}_out"))))
    }

    /// Its declaration and its name.
    fn parameter(&mut self, param: Value, declared: Option<&Parameter>) -> (String, String) {
        let (name, ty) = (self.new_name(param), self.values.ty(param));
        let by_address = declared.is_some_and(|declared| declared.passing != Passing::Value);
        let expr = if by_address {
            self.speller.address_of(Expr::atom(name.clone(), ty.pointee()), ty)
        } else {
            Expr::atom(name.clone(), ty)
        };
        self.exprs.insert(param, expr);
        let spelled =
            declared.map_or_else(|| self.speller.ty(ty), |declared| self.speller.parameter(declared));
        (
            if self.uses[param] > 0 { format!("{spelled} {name}") } else { format!("{spelled} /*{name}*/") },
            name,
        )
    }

    pub fn expr(&self, value: Value) -> Expr {
        match self.values.constant(value) {
            Some(constant) => self.speller.constant(constant, self.values.ty(value)),
            None => self.exprs[&value].clone(),
        }
    }

    /// Gives the expression a name, and returns that.
    pub fn bind(&mut self, name: String, expr: &Expr) -> Expr {
        let ty = self.speller.ty(expr.ty);
        self.lines.push(if expr.ty.is_pointer() {
            format!("{ty} {name} = {};", expr.bare())
        } else {
            format!("const {ty} {name} = {};", expr.bare())
        });
        Expr::atom(name, expr.ty)
    }

    pub fn simple(&mut self, inst: &'a Inst, is_inlined: bool) {
        let mut args: Vec<Expr> = inst.args.iter().map(|&arg| self.expr(arg)).collect();
        if inst.results.first().is_some_and(|result| self.accesses.beyond_array.contains(result))
            && matches!(args[0].form, Form::Array)
        {
            args[0] = Expr::atom(format!("gradsmith::flat({})", args[0].text), args[0].ty);
        }
        let is_access = matches!(inst.op, Op::Load | Op::Store | Op::Accumulate);
        if is_access
            && self.indexed.contains(&inst.args[0])
            && matches!(args[0].form, Form::Plain)
            && args[0].text != NULL
        {
            args[0].form = Form::Array;
        }
        let Some(expr) = self.instruction(inst, &args) else { return };
        match inst.results[..] {
            [result] if is_inlined => {
                self.inlined.insert(result, &inst.args);
                self.exprs.insert(result, expr);
            }
            [result] if self.uses[result] > 0 => {
                let name = match (&expr.form, self.values.name(result)) {
                    (Form::Named(name), None) => self.names.declare(Some(name)),
                    _ => self.new_name(result),
                };
                let named = self.bind(name, &expr);
                self.exprs.insert(result, named);
            }
            [_] if !matches!(inst.op, Op::Call(_) | Op::Pop) => {
                self.lines.push(format!("gradsmith::ignore({});", expr.text))
            }
            _ => self.lines.push(format!("{};", expr.text)),
        }
    }

    pub fn array(&mut self, first: Value, length: u32) {
        let (name, ty) = (self.new_name(first), self.values.ty(first));
        self.lines.push(format!("alignas(64) {} {name}[{length}];", self.speller.ty(ty.pointee())));
        self.exprs.insert(first, Expr { form: Form::Array, ..Expr::atom(name, ty) });
    }

    pub fn local(&mut self, address: Value, zeroed: bool) {
        let (name, ty, types) =
            (self.new_name(address), self.values.ty(address).pointee(), &self.speller.module.types);
        let initialiser = if zeroed || types.size(ty) <= LARGEST_ZEROED_LOCAL { "{}" } else { "" };
        let asked = self.speller.module.local_alignment;
        let aligned = if asked > types.align(ty) { format!("alignas({asked}) ") } else { String::new() };
        let is_plain = |record: &Record| record.spelling.is_none() || (record.is_plain && !record.is_union);
        let expr = if types.record(types.element(ty)).is_none_or(is_plain) && types.size(ty) > 0 {
            self.lines.push(format!("{aligned}{}{initialiser};", self.speller.declarator(ty, &name)));
            self.speller.address_of(Expr::atom(name, ty), ty.pointer())
        } else {
            self.lines.push(format!("{aligned}Storage<{}> {name}{initialiser};", self.speller.ty(ty)));
            Expr::atom(format!("{name}.get()"), ty.pointer())
        };
        self.exprs.insert(address, expr);
    }

    pub fn load(&self, inst: &Inst, address: &Expr) -> Expr {
        let is_typed = !self.accesses.untyped.contains(&inst.args[0]);
        let by_accessor = is_typed.then(|| self.speller.by_accessor(address, address.ty.pointee())).flatten();
        by_accessor.unwrap_or_else(|| Expr { form: Form::Plain, ..self.place(inst, address.clone()) })
    }

    /// What a load or a store touches.
    pub fn place(&self, access: &Inst, address: Expr) -> Expr {
        let address = self.speller.typed(address);
        if !self.accesses.untyped.contains(&access.args[0]) {
            return address.place();
        }
        Expr::atom(format!("gradsmith::any_type({})->value", address.text), address.ty.pointee())
    }

    pub fn store(&mut self, inst: &Inst, address: &Expr, value: &Expr) {
        let (op, stored) = (inst.op, inst.args[1]);
        let writable = address.ty.pointee().qualified_pointer(false, address.ty.points_to_volatile());
        let address = self.speller.coerce(address, writable);
        if let Some(&source) = self.accesses.sources.get(&stored)
            && self.inlined.contains_key(&stored)
            && !writable.points_to_volatile()
        {
            let ends = [address, self.expr(source)].map(|end| self.speller.typed(end));
            return self.lines.push(format!("gradsmith::copy_bytes({});", list(&ends)));
        }
        let place = self.place(inst, address);
        let value = self.speller.coerce(value, place.ty);
        self.lines.push(match value.text.strip_prefix('-') {
            _ if op == Op::Store && writable.points_to_volatile() => {
                format!("{} = {};", place.text, value.text)
            }
            _ if op == Op::Store => value.assigned_to(&place.text),
            Some(negated) if value.precedence >= Precedence::Product => {
                format!("{} -= {negated};", place.text)
            }
            _ => format!("{} += {};", place.text, value.text),
        });
    }

    /// Several results come back through references.
    pub fn call(&mut self, inst: &Inst, id: FuncId, args: &[Expr]) -> Expr {
        let callee = &self.linkage.functions[id];
        let mut passed: Vec<Expr> = args
            .iter()
            .zip(&callee.body.params)
            .map(|(arg, &param)| self.speller.coerce(arg, callee.values.ty(param)))
            .collect();
        passed.extend(self.linkage.needs_tape(id).then(|| Expr::atom(self.tape.clone(), Ty::VOID)));
        let types: Vec<Ty> = callee.body.yields.iter().map(|&value| callee.values.ty(value)).collect();
        for (&result, &ty) in inst.results.iter().zip(&types).filter(|_| types.len() > 1) {
            let output = Expr::atom(self.new_name(result), ty);
            self.lines.push(format!("{} {}{{}};", self.speller.ty(ty), output.text));
            self.exprs.insert(result, output.clone());
            passed.push(output);
        }
        Expr::atom(
            format!("{}({})", self.linkage.names[&id], list(&passed)),
            types.first().copied().unwrap_or(Ty::VOID),
        )
    }
}
