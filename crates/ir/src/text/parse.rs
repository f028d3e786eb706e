//! Parses text into functions as they are written: nothing is folded, shared or verified.

use rustc_hash::FxHashMap;

use super::lexer::{Kind, ParseError, Result, Token, Tokens};
use super::print::{Printer, Symbol};
use super::spellings::{Spelled, Syntax};
use super::usual::{self, BUILT_IN_TYPES, Literal, LoopHead, Usual, loop_head, stem};
use crate::*;

#[derive(Clone, Debug)]
pub struct Parsed {
    pub module: Module,
    /// In the order of the text.
    pub functions: Functions,
}

impl Parsed {
    /// The first function of that name.
    pub fn function(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, function)| function.name == name).map(|(id, _)| id)
    }
}

/// `path` is only for the positions of instructions.
pub fn parse(path: &str, text: &str) -> std::result::Result<Parsed, ParseError> {
    let file = SourceFile { path: path.into(), system: false, standard: false };
    let mut parser = Parser {
        tokens: Tokens::new(text)?,
        module: Module { files: vec![file], ..Module::default() },
        functions: Functions::new(),
        types: BUILT_IN_TYPES.into_iter().collect(),
        arrays: FxHashMap::default(),
        globals: FxHashMap::default(),
        declarations: FxHashMap::default(),
        function_ids: FxHashMap::default(),
        values: Values::default(),
        labels: FxHashMap::default(),
    };
    // Any item may refer to a later one. So all get their ids first, and bodies come last.
    let items = parser.find_items()?;
    for kind in ["module", "type", "global", "declare", "signature", "function"] {
        for item in
            items.iter().filter(|item| item.kind == kind || (kind, item.kind) == ("signature", "function"))
        {
            parser.tokens.at = item.rest;
            match kind {
                "module" => parser.settings()?,
                "type" => parser.type_item(item.label)?,
                "global" => parser.global_item(item.label)?,
                "declare" => parser.declaration_item(item.label)?,
                "signature" => {
                    parser.signature(item.label)?;
                    continue;
                }
                _ => parser.function(item.label)?,
            }
            parser.tokens.take(Kind::Newline, "the end of the line")?;
        }
    }
    for &ty in parser.types.values() {
        parser.module.types.note_named_in(ty, REQUESTER);
    }
    Ok(Parsed { module: parser.module, functions: parser.functions })
}

struct Item<'t> {
    kind: &'t str,
    label: Token<'t>,
    /// The token after its label.
    rest: usize,
}

pub(super) struct Parser<'t> {
    pub tokens: Tokens<'t>,
    pub module: Module,
    functions: Functions,
    pub types: FxHashMap<&'t str, Ty>,
    pub arrays: FxHashMap<(Ty, u64), Ty>,
    pub globals: FxHashMap<&'t str, GlobalId>,
    pub declarations: FxHashMap<&'t str, DeclId>,
    pub function_ids: FxHashMap<&'t str, FuncId>,
    /// Of the function at hand. A label means its latest definition, and the verifier sees to scopes.
    values: Values,
    labels: FxHashMap<&'t str, Value>,
}

enum Operand {
    Variable(Value),
    Literal(Literal, Option<Ty>),
}

/// A value's label, and its type if that is given.
type Definition<'t> = (Token<'t>, Option<Ty>);

macro_rules! symbols {
    ($($id:ident: $variant:ident, $table:ident, $what:literal;)*) => {$(
        impl Syntax for $id {
            fn print(&self, printer: &mut Printer) -> String {
                printer.symbol_label(Symbol::$variant(*self))
            }

            fn parse(parser: &mut Parser) -> Result<$id> {
                let label = parser.tokens.advance();
                parser.$table.get(label.text).map_or_else(|| label.is_not($what), |&id| Ok(id))
            }
        }
    )*};
}

symbols! {
    FuncId: Function, function_ids, "a function with a body";
    DeclId: Declaration, declarations, "a declared function";
    GlobalId: Global, globals, "a global";
}

impl<'t> Parser<'t> {
    fn find_items(&mut self) -> Result<Vec<Item<'t>>> {
        let mut items = Vec::new();
        loop {
            self.tokens.skip_newlines();
            if self.tokens.peek().kind == Kind::End {
                return Ok(items);
            }
            let (at, word) = (self.spot(), self.tokens.advance());
            let label = match word.text {
                "module" => word,
                "type" => self.tokens.take(Kind::Word, "the name of a type")?,
                "global" | "declare" | "function" => self.tokens.take(Kind::Symbol, "a name with `@`")?,
                _ => return word.is_not("`function`, `declare`, `global`, `type` or `module`"),
            };
            items.push(Item { kind: word.text, label, rest: self.tokens.at });
            let is_made_from_another = self.skip_item();
            if !self.reserve(word.text, label.text, at, is_made_from_another) {
                return label.error(format!("`{}` is defined twice", label.text));
            }
        }
    }

    /// Returns whether it has a `from`.
    fn skip_item(&mut self) -> bool {
        let (mut depth, mut has_origin) = (0, false);
        loop {
            let token = self.tokens.advance();
            depth += i32::from(matches!(token.text, "{" | "(")) - i32::from(matches!(token.text, "}" | ")"));
            has_origin |= depth == 0 && token.text == "from";
            if token.kind == Kind::End || (token.kind == Kind::Newline && depth <= 0) {
                return has_origin;
            }
        }
    }

    /// Gives the label an id, with a placeholder behind it. Returns whether it is new.
    fn reserve(&mut self, kind: &str, label: &'t str, at: SpotId, is_made_from_another: bool) -> bool {
        let module = &mut self.module;
        let mut declare = || {
            let placeholder = || usual::declaration("", at, Vec::new(), usual::unnamed(Ty::VOID));
            *self.declarations.entry(label).or_insert_with(|| module.declarations.push(placeholder()))
        };
        match kind {
            "type" => self.types.insert(label, module.types.add(TypeDef::Void)).is_none(),
            "global" => {
                self.globals.insert(label, module.globals.push(usual::global("", Ty::VOID))).is_none()
            }
            "declare" => {
                let id = declare();
                std::mem::replace(&mut module.declarations[id].name, label.into()).is_empty()
            }
            "function" => {
                let origin = if is_made_from_another { DeclId::from_u32(0) } else { declare() };
                let function = Function {
                    name: stem(label).into(),
                    origin,
                    kind: FunctionKind::Plain,
                    body: Block::default(),
                    values: Values::default(),
                };
                self.function_ids.insert(label, self.functions.push(function)).is_none()
            }
            _ => true,
        }
    }

    /// Leaves a function that returns undefined values, for calls to look at. Returns the types of its results.
    fn signature(&mut self, label: Token) -> Result<Vec<Ty>> {
        let (id, at) = (self.function_ids[label.text], self.spot());
        (self.values, self.labels) = Default::default();
        let params = self.parameters()?;
        let results = if self.tokens.eat("->") { self.separated(Ty::parse)? } else { Vec::new() };
        let origin = self.tokens.eat("from").then(|| DeclId::parse(self)).transpose()?;
        let kind = (self.tokens.peek().kind == Kind::Word).then(|| FunctionKind::parse(self)).transpose()?;
        let function = &mut self.functions[id];
        function.kind = kind.unwrap_or(FunctionKind::Plain);
        function.values = self.values.clone();
        let yields = results.iter().map(|&ty| function.values.intern(ty, Const::Undefined)).collect();
        function.body = Block { params, insts: Vec::new(), yields };
        match origin {
            Some(origin) => function.origin = origin,
            None if self.module.declarations[function.origin].qualified_name.is_empty() => {
                self.module.declarations[function.origin] = usual::implied_declaration(id, function, at)
            }
            None => {}
        }
        Ok(results)
    }

    fn function(&mut self, label: Token) -> Result<()> {
        let (id, results) = (self.function_ids[label.text], self.signature(label)?);
        let body = self.block(self.functions[id].body.params.clone(), "return", &results)?;
        let returned = body.yields.iter().map(|&value| self.values.ty(value).unqualified());
        if !returned.eq(results.iter().map(|ty| ty.unqualified())) {
            return label.error(format!("`{}` does not return what its signature says", label.text));
        }
        (self.functions[id].body, self.functions[id].values) = (body, std::mem::take(&mut self.values));
        Ok(())
    }

    fn parameters(&mut self) -> Result<Vec<Value>> {
        self.enclosed(["(", ")"], |parser| {
            let definition = parser.definition()?;
            parser.define(definition, None)
        })
    }

    fn block(&mut self, params: Vec<Value>, ending: &str, wanted: &[Ty]) -> Result<Block> {
        let mut block = Block { params, ..Block::default() };
        self.tokens.expect("{")?;
        self.tokens.skip_newlines();
        while !self.tokens.is_at("}") {
            if self.tokens.eat(ending) {
                let operands = self.operands()?.into_iter().enumerate();
                block.yields =
                    operands.map(|(index, own)| self.value(own, wanted.get(index).copied())).collect();
                self.tokens.skip_newlines();
                break;
            }
            block.insts.push(self.inst()?);
            if !self.tokens.is_at("}") {
                self.tokens.take(Kind::Newline, "the end of the line")?;
            }
            self.tokens.skip_newlines();
        }
        self.tokens.expect("}").map(|()| block)
    }

    fn inst(&mut self) -> Result<Inst> {
        let (pos, mut definitions) = (Pos::at(self.spot()), Vec::new());
        if self.tokens.peek().kind == Kind::Value {
            definitions = self.separated(Self::definition)?;
            self.tokens.expect("=")?;
        }
        let op = self.operation()?;
        let (args, blocks) = match loop_head(op) {
            Some(head) => self.repetition(head)?,
            None => (self.arguments(op)?, self.blocks(op)?),
        };
        let mut results = Vec::new();
        for (index, definition) in definitions.into_iter().enumerate() {
            let usual = self.usual().result(op, index, &args, &blocks, &self.values);
            results.push(self.define(definition, usual)?);
        }
        Ok(Inst { blocks, ..self.module.inst(op, args, results, pos) })
    }

    fn operation(&mut self) -> Result<Op> {
        let (start, word) = (self.tokens.at, self.tokens.advance());
        if let Some(op) = Op::from_word(word.text, self)? {
            return Ok(op);
        }
        self.tokens.at = start;
        Math::parse(self).map(Op::Math)
    }

    fn arguments(&mut self, op: Op) -> Result<Vec<Value>> {
        let operands =
            if op.is_call() { self.enclosed(["(", ")"], Self::operand)? } else { self.operands()? };
        let known: Vec<Option<Ty>> = operands.iter().map(|operand| self.variable_type(operand)).collect();
        let args = operands.into_iter().enumerate().map(|(index, operand)| {
            let wanted = self.usual().argument(op, index, &known);
            self.value(operand, wanted)
        });
        Ok(args.collect())
    }

    fn blocks(&mut self, op: Op) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while if blocks.is_empty() {
            self.tokens.is_at("{") || self.tokens.is_at("(")
        } else {
            self.tokens.eat("else")
        } {
            let params = if self.tokens.is_at("(") { self.parameters()? } else { Vec::new() };
            blocks.push(self.block(params, "yield", &[])?);
        }
        blocks.extend((op == Op::If && blocks.len() == 1).then(Block::default));
        Ok(blocks)
    }

    fn repetition(&mut self, head: LoopHead) -> Result<(Vec<Value>, Vec<Block>)> {
        let mut bindings = Vec::new();
        for _ in 0..head.indexes {
            let index = self.definition()?;
            let bound = |before: &&str| self.tokens.expect(before).and_then(|()| self.operand());
            bindings.push((index, ["in", ".."][..head.bounds].iter().map(bound).collect::<Result<_>>()?));
        }
        if self.tokens.eat("carrying") {
            bindings.extend(self.separated(|parser| {
                let param = parser.definition()?;
                Ok((param, vec![parser.tokens.expect("=").and_then(|()| parser.operand())?]))
            })?);
        }
        let (mut args, mut params) = (Vec::new(), Vec::new());
        for (definition, sources) in bindings {
            let literal = || match &sources[0] {
                Operand::Literal(literal, given) => given.or(Some(literal.ty(&self.module, None))),
                Operand::Variable(_) => None,
            };
            let usual = sources.iter().find_map(|source| self.variable_type(source)).or_else(literal);
            let param = self.define(definition, usual)?;
            let ty = self.values.ty(param);
            args.extend(sources.into_iter().map(|source| self.value(source, Some(ty))));
            params.push(param);
        }
        let wanted = head.yields(&params, &self.values);
        Ok((args, vec![self.block(params, "yield", &wanted)?]))
    }

    fn definition(&mut self) -> Result<Definition<'t>> {
        Ok((self.tokens.take(Kind::Value, "a name with `%`")?, self.annotation()?))
    }

    fn annotation(&mut self) -> Result<Option<Ty>> {
        self.tokens.eat(":").then(|| Ty::parse(self)).transpose()
    }

    fn define(&mut self, (label, given): Definition<'t>, usual: Option<Ty>) -> Result<Value> {
        let Some(ty) = given.or(usual) else { return label.error(format!("`{}` needs a type", label.text)) };
        let name =
            Some(stem(label.text)).filter(|name| !name.starts_with(|first: char| first.is_ascii_digit()));
        let value = self.values.add(ty, name.map(Name::from));
        self.labels.insert(label.text, value);
        Ok(value)
    }

    fn operands(&mut self) -> Result<Vec<Operand>> {
        let next = self.tokens.peek();
        if matches!(next.kind, Kind::Newline | Kind::Punctuation) {
            Ok(Vec::new())
        } else {
            self.separated(Self::operand)
        }
    }

    fn operand(&mut self) -> Result<Operand> {
        let token = self.tokens.peek();
        if token.kind == Kind::String {
            return Ok(Operand::Literal(
                Literal::Other(Const::String(self.tokens.bytes()?.into())),
                self.annotation()?,
            ));
        }
        let unknown = || token.error(format!("`{}` is not defined", token.text));
        let literal = match (self.tokens.advance().kind, token.text) {
            (Kind::Value, label) => {
                return self.labels.get(label).map_or_else(unknown, |&value| Ok(Operand::Variable(value)));
            }
            (Kind::Symbol, label) => {
                Literal::Other(match (self.globals.get(label), self.declarations.get(label)) {
                    (Some(&global), _) => Const::Global(global),
                    (_, Some(&function)) => Const::Function(function),
                    _ => return unknown(),
                })
            }
            (_, "true" | "false") => Literal::Truth(token.text == "true"),
            (_, "null") => Literal::Null,
            (_, "undefined") => Literal::Other(Const::Undefined),
            (_, "digits") => {
                let digits: String = self.after("(")?;
                self.tokens.expect(")")?;
                Literal::Other(Const::Digits(digits.into()))
            }
            (_, text) => Literal::Other(match (text.parse(), text.parse::<f64>()) {
                (Ok(integer), _) => Const::Int(integer),
                (_, Ok(real)) => Const::Float(real.to_bits()),
                _ => return token.is_not("a value"),
            }),
        };
        Ok(Operand::Literal(literal, self.annotation()?))
    }

    fn variable_type(&self, operand: &Operand) -> Option<Ty> {
        match *operand {
            Operand::Variable(value) => Some(self.values.ty(value)),
            Operand::Literal(..) => None,
        }
    }

    fn value(&mut self, operand: Operand, wanted: Option<Ty>) -> Value {
        match operand {
            Operand::Variable(value) => value,
            Operand::Literal(literal, given) => {
                let ty = given.unwrap_or_else(|| literal.ty(&self.module, wanted));
                self.values.intern(ty, literal.constant(ty))
            }
        }
    }

    fn usual(&self) -> Usual<'_> {
        Usual { module: &self.module, functions: &self.functions }
    }

    /// The place of the next token.
    pub fn spot(&mut self) -> SpotId {
        let Token { line, column, .. } = self.tokens.peek();
        self.module.spots.push(Spot { file: 0, line, column })
    }

    pub fn after<T: Syntax>(&mut self, punctuation: &str) -> Result<T> {
        self.tokens.expect(punctuation)?;
        T::parse(self)
    }

    /// One or more, with commas between them.
    fn separated<T>(&mut self, mut one: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.tokens.eat(",") {
            self.tokens.skip_newlines();
            all.push(one(self)?);
        }
        Ok(all)
    }

    pub fn enclosed<T>(
        &mut self,
        [open, close]: [&str; 2],
        one: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.tokens.expect(open)?;
        self.tokens.skip_newlines();
        let all = if self.tokens.is_at(close) { Vec::new() } else { self.separated(one)? };
        self.tokens.skip_newlines();
        self.tokens.expect(close).map(|()| all)
    }
}
