//! Constants, each of exactly its type and value.

use gradsmith_ir::*;

use crate::expression::{Expr, Form, Precedence};
use crate::items::Section;
use crate::spelling::{Declared, Speller};

impl Speller<'_> {
    pub fn constant(&self, constant: &Const, ty: Ty) -> Expr {
        match constant {
            Const::Int(0) | Const::Undefined if ty.is_pointer() => Expr::atom(NULL.into(), ty),
            Const::Int(key) if ty.is_pointer() => {
                self.cast("reinterpret_cast", &self.integer(*key, Ty::SIZE), ty)
            }
            Const::Undefined if ty.lane().is_some() => Expr::atom(format!("{}{{}}", self.ty(ty)), ty),
            Const::Undefined if ty.is_float() => self.float(0.0, ty),
            Const::Undefined => self.integer(0, ty),
            Const::Int(number) => self.integer(*number, ty),
            Const::Float(bits) => self.float(f64::from_bits(*bits), ty),
            Const::Digits(digits) => signed_literal(format!("{digits}L"), ty),
            Const::String(bytes) => Expr { form: Form::Array, ..Expr::atom(string_literal(bytes), ty) },
            Const::Global(id) => self.global(*id, ty),
            Const::Function(id) => self.function_address(*id, ty),
        }
    }

    pub fn function_address(&self, id: DeclId, ty: Ty) -> Expr {
        let declaration = &self.module.declarations[id];
        if let Some(pointer) = &declaration.member_pointer {
            let write = |name: &str| format!("GRADSMITH_MEMBER({name}, {pointer});\n");
            let name = self.declare_once(Declared::Member(id), Section::Linked, &declaration.name, write);
            return Expr::atom(format!("gradsmith::code_of({name}())"), ty);
        }
        if let (CallSyntax::Linked { symbol, is_variadic }, None) = (&declaration.syntax, declaration.this) {
            let name = self.linked_function(id, symbol, *is_variadic);
            return Expr::atom(format!("gradsmith::function_cast<{}>(&{name})", self.ty(ty)), ty);
        }
        let CallSyntax::Free(name) = &declaration.syntax else {
            // Not every unit can name the type, and all must agree on the address.
            let address = format!("gradsmith::stand_in_for<{}, void (*)()>()", id.as_u32());
            return Expr::atom(format!("gradsmith::function_cast<{}>({address})", self.ty(ty)), ty);
        };
        let address = Expr::new(format!("&{name}"), Precedence::Prefix, ty);
        let is_unambiguous = !declaration.overloaded && !declaration.system && declaration.pointer == ty;
        if is_unambiguous { address } else { self.cast("static_cast", &address, ty) }
    }

    fn integer(&self, number: i64, ty: Ty) -> Expr {
        let suffix = match self.ty(ty).as_str() {
            "bool" => return Expr::atom((number != 0).to_string(), ty),
            "char" if number == 10 => return Expr::atom("'\\n'".into(), ty),
            "char" if (32..127).contains(&number) && !b"'\\".contains(&(number as u8)) => {
                return Expr::atom(format!("'{}'", number as u8 as char), ty);
            }
            "int" => "",
            "unsigned int" => "U",
            "long" => "L",
            "unsigned long" => "UL",
            "long long" => "LL",
            "unsigned long long" => "ULL",
            _ => {
                let wide = if i32::try_from(number).is_ok() { Ty::INT } else { Ty::LONG };
                return self.cast("static_cast", &self.integer(number, wide), ty);
            }
        };
        let (bits, signed) = self.module.types.integer(ty).expect("it is an integer");
        if signed && number == i64::MIN >> (64 - bits) {
            let name = ["INT_MIN", "LONG_MIN", "LLONG_MIN"][suffix.len()];
            return Expr::atom(name.into(), ty);
        }
        let literal = signed_literal(
            if signed { format!("{number}{suffix}") } else { format!("{}{suffix}", number as u64) },
            ty,
        );
        if (0..1 << 31).contains(&number) {
            Expr { form: Form::SmallInteger(number), ..literal }
        } else {
            literal
        }
    }

    fn float(&self, number: f64, ty: Ty) -> Expr {
        let text = match ty {
            _ if !number.is_finite() => {
                let (sign, name) = (
                    if number < 0.0 { "-" } else { "" },
                    if number.is_nan() { "quiet_NaN" } else { "infinity" },
                );
                let limits = if self.is_on_gpu.get() { "cuda::Limits" } else { "std::numeric_limits" };
                format!("{sign}{limits}<{}>::{name}()", self.ty(ty))
            }
            Ty::FLOAT => format!("{:?}f", number as f32),
            Ty::DOUBLE => format!("{number:?}"),
            // The digits that single out a double may be another number as a long double.
            _ if number.abs() < 1e9 && (number * 64.0).fract() == 0.0 => format!("{number:?}L"),
            _ => format!("static_cast<long double>({number:?})"),
        };
        signed_literal(text, ty)
    }
}

pub(crate) const NULL: &str = "nullptr";

fn signed_literal(text: String, ty: Ty) -> Expr {
    let precedence = if text.starts_with('-') { Precedence::Prefix } else { Precedence::Postfix };
    Expr::new(text, precedence, ty)
}

/// Plain ASCII, with no trigraph in it.
pub(crate) fn string_literal(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'\n' => text.push_str("\\n"),
            b'\t' => text.push_str("\\t"),
            b'?' if text.ends_with('?') => text.push_str("\\?"),
            b'"' | b'\\' => text.extend(['\\', byte as char]),
            b' '..=b'~' => text.push(byte as char),
            _ => text.push_str(&format!("\\{byte:03o}")),
        }
    }
    text + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text() {
        assert_eq!(string_literal(b"a\"b\\\n???/\x001\xe9"), r#""a\"b\\\n?\?\?/\0001\351""#);
    }

    #[test]
    fn numbers_keep_their_type_and_value() {
        let (module, items) = (Module::default(), Default::default());
        let text = |constant, ty| Speller::new(&module, REQUESTER, &items, 0).constant(&constant, ty).text;
        assert_eq!(text(Const::Int(-1), Ty::SIZE), "18446744073709551615UL");
        assert_eq!(text(Const::Int(i32::MIN.into()), Ty::INT), "INT_MIN");
        assert_eq!(text(Const::Float(f64::from(0.1_f32).to_bits()), Ty::FLOAT), "0.1f");
        assert_eq!(text(Const::Float(0.1_f64.to_bits()), Ty::LONG_DOUBLE), "static_cast<long double>(0.1)");
    }
}
