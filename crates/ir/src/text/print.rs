//! Prints functions, and all that they refer to. Labels are given in order of appearance, so the text depends on no id.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::is_name_character;
use super::spellings::{Spelled, Syntax, quoted, with_attributes};
use super::usual::{self, BUILT_IN_TYPES, Literal, LoopHead, Usual, loop_head};
use crate::*;

/// The roots and all that they reach. The bodies of the module's declarations are among `functions`.
pub fn print(module: &Module, functions: &Functions, roots: impl IntoIterator<Item = FuncId>) -> String {
    Printer::new(module, functions, true).all(roots)
}

/// The same for functions that a transform has made. The originals are only declared.
pub fn print_generated(module: &Module, functions: &Functions, entry: FuncId) -> String {
    Printer::new(module, functions, false).all([entry])
}

/// One function alone, for a message. It need not be well formed.
pub fn print_function(module: &Module, function: &Function) -> String {
    Printer::new(module, &Functions::new(), false).function(
        &format!("@{}", identifier(&function.name)),
        None,
        function,
    )
}

pub fn print_type(module: &Module, ty: Ty) -> String {
    ty.print(&mut Printer::new(module, &Functions::new(), false))
}

/// The word for an operation, without its attributes.
pub fn mnemonic(module: &Module, op: Op) -> String {
    Printer::new(module, &Functions::new(), false).spell(op).0
}

/// As near to the name as the lexer allows.
pub(super) fn identifier(name: &str) -> String {
    let start = if name.starts_with(|first: char| is_name_character(first) && !first.is_numeric()) {
        ""
    } else {
        "_"
    };
    let name = name.trim_start_matches(|first| !is_name_character(first));
    start.to_owned() + &name.replace(|character| !is_name_character(character), "_")
}

/// Hands out `name`, `name.1`, and so on.
#[derive(Default)]
struct Labels(FxHashMap<String, usize>);

impl Labels {
    fn fresh(&mut self, name: &str) -> String {
        let name = identifier(name);
        match *self.0.entry(name.clone()).and_modify(|count| *count += 1).or_default() {
            0 => name,
            count => format!("{name}.{count}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Symbol {
    Function(FuncId),
    Declaration(DeclId),
    Global(GlobalId),
}

pub(super) struct Printer<'a> {
    pub module: &'a Module,
    functions: &'a Functions,
    has_originals: bool,
    type_names: Labels,
    type_labels: FxHashMap<Ty, String>,
    symbol_names: Labels,
    symbol_labels: FxHashMap<Symbol, String>,
    /// What has a label, and is yet to be printed.
    waiting_types: VecDeque<Ty>,
    waiting_symbols: VecDeque<Symbol>,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module, functions: &'a Functions, has_originals: bool) -> Printer<'a> {
        let reserved = BUILT_IN_TYPES.iter().map(|&(name, _)| name).chain(["none", "from"]);
        Printer {
            module,
            functions,
            has_originals,
            type_names: Labels(reserved.map(|name| (name.into(), 0)).collect()),
            type_labels: BUILT_IN_TYPES.iter().map(|&(name, ty)| (ty, name.into())).collect(),
            symbol_names: Labels::default(),
            symbol_labels: FxHashMap::default(),
            waiting_types: VecDeque::new(),
            waiting_symbols: VecDeque::new(),
        }
    }

    fn all(mut self, roots: impl IntoIterator<Item = FuncId>) -> String {
        let [mut types, mut globals, mut declarations] = [const { String::new() }; 3];
        let mut sections = Vec::new();
        for root in roots {
            root.print(&mut self);
            while let Some(symbol) = self.waiting_symbols.pop_front() {
                let label = self.symbol_labels[&symbol].clone();
                match symbol {
                    Symbol::Global(id) => globals += &self.global_item(id),
                    Symbol::Declaration(id) => declarations += &self.declaration(&label, id, None),
                    Symbol::Function(id) => {
                        let function = &self.functions[id];
                        let is_body = self.own_body(function.origin) == Some(id);
                        declarations
                            .extend(is_body.then(|| self.declaration(&label, function.origin, Some(id))));
                        let origin = (!is_body).then(|| function.origin.print(&mut self));
                        sections.push(self.function(&label, origin, function));
                    }
                }
            }
        }
        let mut printed = BUILT_IN_TYPES.iter().map(|&(_, ty)| ty).collect();
        while let Some(ty) = self.waiting_types.pop_front() {
            self.parts_and_whole(ty, &mut printed, &mut types);
        }
        sections.splice(0..0, [self.settings().unwrap_or_default(), types, globals, declarations]);
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    fn parts_and_whole(&mut self, ty: Ty, printed: &mut FxHashSet<Ty>, text: &mut String) {
        let types = &self.module.types;
        let ty = types.element(ty);
        if ty.is_pointer() || !printed.insert(ty) {
            return;
        }
        let parts = match types.def(ty) {
            Some(TypeDef::Record(record)) => record.fields.iter().map(|field| field.ty).collect(),
            Some(&TypeDef::Enum { underlying, .. }) => vec![underlying],
            _ => Vec::new(),
        };
        parts.into_iter().for_each(|part| self.parts_and_whole(part, printed, text));
        *text += &self.type_item(ty);
    }

    /// Empty if its body implies it.
    fn declaration(&mut self, label: &str, id: DeclId, body: Option<FuncId>) -> String {
        let mut declaration = self.module.declarations[id].clone();
        if !self.has_originals {
            declaration.body = declaration.body.and(Err(Missing::Definition));
            declaration.replaced_body = None;
        }
        let text = self.declaration_item(label, &declaration, body);
        let implied = body.map(|id| usual::implied_declaration(id, &self.functions[id], declaration.at));
        let implied = implied.map(|implied| self.declaration_item(label, &implied, body));
        if implied.as_ref() == Some(&text) { String::new() } else { text }
    }

    /// The function with which a declaration shares its label.
    fn own_body(&self, id: DeclId) -> Option<FuncId> {
        let body = *self.module.declarations[id].body.as_ref().ok().filter(|_| self.has_originals)?;
        (self.functions[body].origin == id).then_some(body)
    }

    pub fn symbol_label(&mut self, symbol: Symbol) -> String {
        let name = match symbol {
            Symbol::Function(id) => match self.functions.get(id) {
                Some(function) => &function.name,
                None => return format!("@{id}"),
            },
            Symbol::Declaration(id) => match self.own_body(id) {
                Some(body) => return self.symbol_label(Symbol::Function(body)),
                None => &self.module.declarations[id].name,
            },
            Symbol::Global(id) => &self.module.globals[id].name,
        };
        let label = self.symbol_labels.entry(symbol).or_insert_with(|| {
            self.waiting_symbols.push_back(symbol);
            format!("@{}", self.symbol_names.fresh(name))
        });
        label.clone()
    }

    pub fn type_label(&mut self, ty: Ty) -> String {
        let label = self.type_labels.entry(ty).or_insert_with(|| {
            self.waiting_types.push_back(ty);
            self.type_names.fresh(match self.module.types.def(ty) {
                Some(
                    TypeDef::Int { name, .. }
                    | TypeDef::Other { name, .. }
                    | TypeDef::Record(Record { name, .. }),
                ) => name,
                Some(TypeDef::Enum { spelling, .. }) => spelling.rsplit("::").next().unwrap_or_default(),
                Some(TypeDef::Float { name, .. }) => name,
                _ => "Function",
            })
        });
        label.clone()
    }

    fn spell(&mut self, op: Op) -> (String, Vec<String>) {
        let (word, mut attributes) = op.spelling(self);
        (if let Op::Math(_) = op { attributes.remove(0) } else { word.into() }, attributes)
    }

    fn function(&mut self, label: &str, origin: Option<String>, function: &Function) -> String {
        let Function { body, values, .. } = function;
        let mut writer = Writer {
            printer: self,
            values,
            names: Labels::default(),
            labels: FxHashMap::default(),
            unnamed: 0,
            text: String::new(),
        };
        let params = writer.parameters(&body.params);
        let results: Vec<Ty> = body.yields.iter().map(|&result| values.ty(result)).collect();
        let printed: Vec<String> = results.iter().map(|ty| ty.print(writer.printer)).collect();
        let arrow = if results.is_empty() { "" } else { " -> " };
        let origin = origin.map_or(String::new(), |origin| format!(" from {origin}"));
        writer.text = format!("function {label}{params}{arrow}{}{origin}", printed.join(", "));
        if function.kind != FunctionKind::Plain {
            writer.text += &format!(" {}", function.kind.print(writer.printer));
        }
        writer.block(body, 0, "return", &results);
        writer.text + "\n"
    }
}

/// Writes one function.
struct Writer<'p, 'a> {
    printer: &'p mut Printer<'a>,
    values: &'p Values,
    names: Labels,
    labels: FxHashMap<Value, String>,
    unnamed: usize,
    text: String,
}

impl Writer<'_, '_> {
    fn block(&mut self, block: &Block, depth: usize, ending: &str, wanted: &[Ty]) {
        let indent = "  ".repeat(depth);
        self.text += " {\n";
        for inst in &block.insts {
            self.text.extend([&indent, "  "]);
            self.inst(inst, depth + 1);
            self.text.push('\n');
        }
        if !block.yields.is_empty() {
            let yields = self.operands(&block.yields, |index| wanted.get(index).copied());
            self.text += &format!("{indent}  {ending} {yields}\n");
        }
        self.text.extend([&indent, "}"]);
    }

    fn inst(&mut self, inst: &Inst, depth: usize) {
        let (values, usual) =
            (self.values, Usual { module: self.printer.module, functions: self.printer.functions });
        for (index, &result) in inst.results.iter().enumerate() {
            let defined =
                self.definition(result, usual.result(inst.op, index, &inst.args, &inst.blocks, values));
            self.text.extend([defined.as_str(), if index + 1 < inst.results.len() { ", " } else { " = " }]);
        }
        let (word, attributes) = self.printer.spell(inst.op);
        if let (Some(head), [body]) = (loop_head(inst.op), &inst.blocks[..])
            && body.params.len() >= head.indexes
            && inst.args.len() + head.indexes == body.params.len() + head.bounds
        {
            self.text += &with_attributes(&word, &attributes);
            self.loop_head(head, &inst.args, &body.params);
            return self.block(body, depth, "yield", &head.yields(&body.params, values));
        }
        let known: Vec<Option<Ty>> = inst.args.iter().map(|&arg| self.variable_type(arg)).collect();
        let args = self.operands(&inst.args, |index| usual.argument(inst.op, index, &known));
        self.text += &match &attributes[..] {
            [callee] if inst.op.is_call() => format!("{word} {callee}({args})"),
            _ if args.is_empty() => with_attributes(&word, &attributes),
            _ => format!("{} {args}", with_attributes(&word, &attributes)),
        };
        let is_empty =
            |block: &Block| block.params.is_empty() && block.insts.is_empty() && block.yields.is_empty();
        let blocks = match &inst.blocks[..] {
            [_, otherwise] if inst.op == Op::If && is_empty(otherwise) => &inst.blocks[..1],
            all => all,
        };
        for (index, block) in blocks.iter().enumerate() {
            self.text += if index > 0 { " else" } else { "" };
            if !block.params.is_empty() {
                let params = self.parameters(&block.params);
                self.text.extend([" ", &params]);
            }
            self.block(block, depth, "yield", &[]);
        }
    }

    fn loop_head(&mut self, head: LoopHead, args: &[Value], params: &[Value]) {
        let (bounds, initial) = args.split_at(head.bounds);
        let (index, carried) = params.split_at(head.indexes);
        for &index in index {
            let (index, bounds) = self.binding(index, bounds);
            self.text += &format!(" {index} in {}", bounds.join(".."));
        }
        for (number, (&param, &initial)) in carried.iter().zip(initial).enumerate() {
            let (param, initial) = self.binding(param, &[initial]);
            self.text += &format!("{} {param} = {}", if number == 0 { " carrying" } else { "," }, initial[0]);
        }
    }

    /// A loop's parameter usually has the type of the first variable that it starts from, or else of the first literal.
    fn binding(&mut self, param: Value, sources: &[Value]) -> (String, Vec<String>) {
        let (values, ty) = (self.values, self.values.ty(param));
        let literal = || {
            Some(
                Literal::of(values.constant(sources[0])?, values.ty(sources[0]))
                    .ty(self.printer.module, None),
            )
        };
        let usual = sources.iter().find_map(|&source| self.variable_type(source)).or_else(literal);
        let param =
            self.definition(param, usual.filter(|_| sources.iter().all(|&source| values.ty(source) == ty)));
        (param, sources.iter().map(|&source| self.operand(source, Some(ty))).collect())
    }

    fn variable_type(&self, value: Value) -> Option<Ty> {
        (!self.values.is_constant(value)).then(|| self.values.ty(value))
    }

    fn parameters(&mut self, params: &[Value]) -> String {
        format!(
            "({})",
            params.iter().map(|&param| self.definition(param, None)).collect::<Vec<_>>().join(", ")
        )
    }

    fn definition(&mut self, value: Value, usual: Option<Ty>) -> String {
        let (label, ty) = (self.label(value), self.values.ty(value));
        if usual == Some(ty) { label } else { format!("{label}: {}", ty.print(self.printer)) }
    }

    fn label(&mut self, value: Value) -> String {
        let label = self.labels.entry(value).or_insert_with(|| match self.values.name(value) {
            Some(name) => format!("%{}", self.names.fresh(name)),
            None => {
                self.unnamed += 1;
                format!("%{}", self.unnamed - 1)
            }
        });
        label.clone()
    }

    fn operands(&mut self, operands: &[Value], wanted: impl Fn(usize) -> Option<Ty>) -> String {
        let texts = operands.iter().enumerate().map(|(index, &operand)| self.operand(operand, wanted(index)));
        texts.collect::<Vec<_>>().join(", ")
    }

    fn operand(&mut self, value: Value, wanted: Option<Ty>) -> String {
        let ty = self.values.ty(value);
        let Some(literal) = self.values.constant(value).map(|constant| Literal::of(constant, ty)) else {
            return self.label(value);
        };
        let text = match &literal {
            Literal::Truth(truth) => truth.to_string(),
            Literal::Null => "null".into(),
            Literal::Other(Const::Int(number)) => number.to_string(),
            Literal::Other(Const::Float(bits)) if ty == Ty::FLOAT => {
                format!("{:?}", f64::from_bits(*bits) as f32)
            }
            Literal::Other(Const::Float(bits)) => format!("{:?}", f64::from_bits(*bits)),
            Literal::Other(Const::Digits(digits)) => format!("digits({})", quoted(digits.as_bytes())),
            Literal::Other(Const::Undefined) => "undefined".into(),
            Literal::Other(Const::String(bytes)) => quoted(bytes),
            Literal::Other(Const::Global(id)) => id.print(self.printer),
            Literal::Other(Const::Function(id)) => id.print(self.printer),
        };
        if literal.ty(self.printer.module, wanted) == ty {
            text
        } else {
            format!("{text}:{}", ty.print(self.printer))
        }
    }
}
