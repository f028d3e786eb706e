//! What functions refer to: types, globals and declarations. Each is printed and parsed here, side by side.

use super::lexer::{Kind, Result, Token};
use super::parse::Parser;
use super::print::{Printer, identifier};
use super::spellings::{Properties, Settings, Syntax, with_attributes};
use super::usual::{self, stem};
use crate::*;

/// A type keeps one bit of each qualifier for each of so many pointers.
const DEEPEST_POINTER: usize = 8;

impl Syntax for Ty {
    fn print(&self, printer: &mut Printer) -> String {
        if self.is_pointer() {
            let constant = if self.points_to_const() { " const" } else { "" };
            let volatile = if self.points_to_volatile() { " volatile" } else { "" };
            return format!("{}{constant}{volatile}*", self.pointee().print(printer));
        }
        match printer.module.types.array(*self) {
            Some((of, length)) => format!("[{length} x {}]", of.print(printer)),
            None => printer.type_label(*self),
        }
    }

    fn parse(parser: &mut Parser) -> Result<Ty> {
        let mut ty = if parser.tokens.eat("[") {
            let length = u64::parse(parser)?;
            parser.tokens.expect("x")?;
            let of = Ty::parse(parser)?;
            parser.tokens.expect("]")?;
            let types = &mut parser.module.types;
            *parser.arrays.entry((of, length)).or_insert_with(|| types.add(TypeDef::Array { of, length }))
        } else {
            let word = parser.tokens.advance();
            parser.types.get(word.text).map_or_else(|| word.is_not("a type"), |&ty| Ok(ty))?
        };
        for _ in 0..DEEPEST_POINTER {
            let (constant, volatile) = (parser.tokens.eat("const"), parser.tokens.eat("volatile"));
            if !constant && !volatile && !parser.tokens.is_at("*") {
                break;
            }
            parser.tokens.expect("*")?;
            ty = ty.qualified_pointer(constant, volatile);
        }
        Ok(ty)
    }
}

impl Syntax for Parameter {
    fn print(&self, printer: &mut Printer) -> String {
        let name = if self.name.is_empty() { String::new() } else { identifier(&self.name) + ": " };
        match self.passing {
            Passing::Value => format!("{name}{}", self.ty.print(printer)),
            passing => format!("{name}{} as {}", self.ty.print(printer), passing.print(printer)),
        }
    }

    fn parse(parser: &mut Parser) -> Result<Parameter> {
        let name = if parser.tokens.ahead(1).text == ":" { parser.name_and_colon()? } else { "" };
        let ty = Ty::parse(parser)?;
        let passing = if parser.tokens.eat("as") { Passing::parse(parser)? } else { Passing::Value };
        Ok(Parameter { name: name.into(), ty, passing })
    }
}

impl Printer<'_> {
    pub(super) fn settings(&mut self) -> Option<String> {
        let Module {
            local_alignment,
            starts_threads,
            types: Types { signed_overflow_wraps, any_types_may_alias, .. },
            ..
        } = *self.module;
        let settings =
            Settings { local_alignment, starts_threads, signed_overflow_wraps, any_types_may_alias };
        let text = settings.print_properties(&Settings::default(), self);
        (!text.is_empty()).then(|| format!("module{text}\n"))
    }

    pub(super) fn type_item(&mut self, ty: Ty) -> String {
        let (label, types) = (self.type_label(ty), &self.module.types);
        let definition = match types.def(ty).expect("a pointer has no item") {
            TypeDef::Void | TypeDef::Bool | TypeDef::Array { .. } => unreachable!("it has no item"),
            TypeDef::Int { name, bytes, signed } => with_attributes(
                if *signed { "signed" } else { "unsigned" },
                &[name.print(self), bytes.print(self)],
            ),
            TypeDef::Float { name, bytes } => {
                with_attributes("floating", &[name.print(self), bytes.print(self)])
            }
            TypeDef::Enum { spelling, underlying } => {
                with_attributes("enum", &[spelling.print(self), underlying.print(self)])
            }
            TypeDef::Function(spelling) => with_attributes("function", &[spelling.print(self)]),
            TypeDef::Other { name, bytes, may_hold_floats } => {
                with_attributes("other", &[name.print(self), bytes.print(self), may_hold_floats.print(self)])
            }
            TypeDef::Record(record) => {
                let mut fields = Vec::new();
                for (index, field) in record.fields.iter().enumerate() {
                    let name = identifier(&field.name);
                    let usual = usual::field(types, &record.fields[..index], &name, field.ty);
                    fields.push(format!(
                        " {name}: {}{}",
                        field.ty.print(self),
                        field.print_properties(&usual, self)
                    ));
                }
                let usual = usual::record(types, stem(&label), record.fields.clone());
                format!("record {{{} }}{}", fields.join(","), record.print_properties(&usual, self))
            }
        };
        format!("type {label} = {definition}\n")
    }

    pub(super) fn global_item(&mut self, id: GlobalId) -> String {
        let (label, global) = (id.print(self), &self.module.globals[id]);
        let usual = usual::global(stem(&label), global.address);
        format!("global {label}: {}{}\n", global.address.print(self), global.print_properties(&usual, self))
    }

    /// `body` is the function that has the same label.
    pub(super) fn declaration_item(
        &mut self,
        label: &str,
        declaration: &Declaration,
        body: Option<FuncId>,
    ) -> String {
        let parameters: Vec<String> = declaration.parameters.iter().map(|own| own.print(self)).collect();
        let result = match declaration.result.print(self).as_str() {
            "void" => String::new(),
            result => format!(" -> {result}"),
        };
        let usual = Declaration {
            body: body.ok_or(Missing::Definition),
            ..usual::declaration(stem(label), declaration.at, Vec::new(), usual::unnamed(Ty::VOID))
        };
        format!(
            "declare {label}({}){result}{}\n",
            parameters.join(", "),
            declaration.print_properties(&usual, self)
        )
    }
}

impl<'t> Parser<'t> {
    pub(super) fn settings(&mut self) -> Result<()> {
        let mut settings = Settings::default();
        settings.parse_properties(self)?;
        self.module.local_alignment = settings.local_alignment;
        self.module.starts_threads = settings.starts_threads;
        self.module.types.signed_overflow_wraps = settings.signed_overflow_wraps;
        self.module.types.any_types_may_alias = settings.any_types_may_alias;
        Ok(())
    }

    pub(super) fn type_item(&mut self, label: Token) -> Result<()> {
        self.tokens.expect("=")?;
        let word = self.tokens.advance();
        let definition = match word.text {
            "record" => TypeDef::Record(self.record(stem(label.text))?),
            "signed" | "unsigned" => TypeDef::Int {
                name: self.after("(")?,
                bytes: self.after(",")?,
                signed: word.text == "signed",
            },
            "floating" => TypeDef::Float { name: self.after("(")?, bytes: self.after(",")? },
            "enum" => TypeDef::Enum {
                spelling: self.after("(")?,
                underlying: self.tokens.expect(",").and_then(|()| self.part())?,
            },
            "function" => TypeDef::Function(self.after("(")?),
            "other" => TypeDef::Other {
                name: self.after("(")?,
                bytes: self.after(",")?,
                may_hold_floats: self.after(",")?,
            },
            _ => return word.is_not("a kind of type"),
        };
        if word.text != "record" {
            self.tokens.expect(")")?;
        }
        self.module.types.redefine(self.types[label.text], definition);
        Ok(())
    }

    fn record(&mut self, name: &str) -> Result<Record> {
        let mut fields = Vec::new();
        self.enclosed(["{", "}"], |parser| {
            let (name, ty) = (parser.name_and_colon()?, parser.part()?);
            let mut field = usual::field(&parser.module.types, &fields, name, ty);
            field.parse_properties(parser)?;
            fields.push(field);
            Ok(())
        })?;
        let mut record = usual::record(&self.module.types, name, fields);
        record.parse_properties(self)?;
        Ok(record)
    }

    /// The type of a part of another, whose layout must be known by now. One that is yet to come is `Void`.
    fn part(&mut self) -> Result<Ty> {
        let (start, ty) = (self.tokens.peek(), Ty::parse(self)?);
        match self.module.types.def(self.module.types.element(ty)) {
            Some(TypeDef::Void) => start.error("the type of a part must be defined before the whole"),
            _ => Ok(ty),
        }
    }

    pub(super) fn global_item(&mut self, label: Token) -> Result<()> {
        let mut global = usual::global(stem(label.text), self.after(":")?);
        global.parse_properties(self)?;
        self.module.globals[self.globals[label.text]] = global;
        Ok(())
    }

    pub(super) fn declaration_item(&mut self, label: Token) -> Result<()> {
        let (at, parameters) = (self.spot(), self.enclosed(["(", ")"], Parameter::parse)?);
        let result = if self.tokens.eat("->") { Parameter::parse(self)? } else { usual::unnamed(Ty::VOID) };
        let mut declaration = Declaration {
            body: self.function_ids.get(label.text).copied().ok_or(Missing::Definition),
            ..usual::declaration(stem(label.text), at, parameters, result)
        };
        declaration.parse_properties(self)?;
        self.module.declarations[self.declarations[label.text]] = declaration;
        Ok(())
    }

    fn name_and_colon(&mut self) -> Result<&'t str> {
        let name = self.tokens.take(Kind::Word, "a name")?;
        self.tokens.expect(":").map(|()| name.text)
    }

    /// What follows the name of a property. A name alone stands for `true`.
    pub(super) fn property<T: Syntax + 'static>(&mut self, name: Token, field: &mut T) -> Result<()> {
        if self.tokens.is_at("(") {
            *field = self.after("(")?;
            return self.tokens.expect(")");
        }
        match (field as &mut dyn std::any::Any).downcast_mut::<bool>() {
            Some(flag) => *flag = true,
            None => return name.error(format!("`{}` needs a value in parentheses", name.text)),
        }
        Ok(())
    }
}
