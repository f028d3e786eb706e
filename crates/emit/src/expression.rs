//! C++ expressions, with just the parentheses that they need to be right and to raise no warning.

use gradsmith_ir::Ty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Conditional,
    Logical,
    Bitwise,
    Comparison,
    Sum,
    Product,
    Prefix,
    Postfix,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Plain,
    /// An integer that needs no suffix where the other operand has its type.
    SmallInteger(i64),
    /// The address of this place.
    AddressOf(String, Precedence),
    /// An array, standing for the address of its first element.
    Array,
    /// The address so many bytes after this one, and the object that is at this one.
    Offset(String, i64, Option<Box<Expr>>),
    /// A good name for a variable that holds it.
    Named(String),
    Binary {
        left: String,
        symbol: &'static str,
        right: String,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub text: String,
    pub precedence: Precedence,
    /// As C++ sees it, which may differ from the IR's type in qualifiers.
    pub ty: Ty,
    pub form: Form,
}

impl Expr {
    pub fn new(text: String, precedence: Precedence, ty: Ty) -> Expr {
        Expr { text, precedence, ty, form: Form::Plain }
    }

    /// A name, a call or a named cast.
    pub fn atom(text: String, ty: Ty) -> Expr {
        Expr::new(text, Precedence::Postfix, ty)
    }

    /// Its text as the operand of something that binds this tightly.
    pub fn operand(&self, needed: Precedence) -> String {
        if self.precedence >= needed { self.text.clone() } else { format!("({})", self.text) }
    }

    /// What a pointer points to.
    pub fn place(&self) -> Expr {
        let ty = self.ty.pointee();
        match &self.form {
            Form::AddressOf(place, precedence) => Expr::new(place.clone(), *precedence, ty),
            Form::Array => Expr::atom(format!("{}[0]", self.operand(Precedence::Postfix)), ty),
            _ => Expr::new(format!("*{}", self.operand(Precedence::Prefix)), Precedence::Prefix, ty),
        }
    }

    /// `pointer->name`
    pub fn member(&self, name: &str) -> String {
        match &self.form {
            Form::AddressOf(_, Precedence::Postfix) | Form::Array => format!("{}.{name}", self.place().text),
            _ => format!("{}->{name}", self.operand(Precedence::Postfix)),
        }
    }

    pub fn prefixed(&self, symbol: char) -> Expr {
        let needed = if self.text.starts_with(symbol) { Precedence::Postfix } else { Precedence::Prefix };
        Expr::new(format!("{symbol}{}", self.operand(needed)), Precedence::Prefix, self.ty)
    }

    pub fn binary(left: &Expr, symbol: &'static str, right: &Expr, ty: Ty) -> Expr {
        use Precedence::*;
        let (precedence, left_needs, right_needs) = match symbol {
            "*" | "/" | "%" => (Product, Product, Prefix),
            "+" | "-" => (Sum, Sum, Product),
            "&&" | "||" => (Logical, Comparison, Comparison),
            "&" | "|" | "^" | "<<" | ">>" => (Bitwise, Prefix, Prefix),
            _ => (Comparison, if left.text.starts_with('!') { Postfix } else { Sum }, Sum),
        };
        let continues = matches!(left.form, Form::Binary { symbol: inner, .. } if inner == symbol && precedence == Logical);
        let is_shift = matches!(symbol, "<<" | ">>");
        let text_of = |operand: &Expr, other: &Expr, needs| match (&operand.form, &other.form) {
            (Form::SmallInteger(_), Form::SmallInteger(_)) => operand.text.clone(),
            (Form::SmallInteger(number), _) if !is_shift => number.to_string(),
            _ => operand.operand(needs),
        };
        let left_text = if continues { left.text.clone() } else { text_of(left, right, left_needs) };
        let text = format!("{left_text} {symbol} {}", text_of(right, left, right_needs));
        Expr {
            text,
            precedence,
            ty,
            form: Form::Binary { left: left.text.clone(), symbol, right: right.bare() },
        }
    }

    /// Its text where C++ converts it to its type anyway.
    pub fn bare(&self) -> String {
        match self.form {
            Form::SmallInteger(number) => number.to_string(),
            _ => self.text.clone(),
        }
    }

    /// The statement that assigns it to `place`.
    pub fn assigned_to(&self, place: &str) -> String {
        match &self.form {
            Form::Binary { left, symbol: symbol @ ("+" | "-" | "*" | "/"), right } if left == place => {
                format!("{place} {symbol}= {right};")
            }
            _ => format!("{place} = {};", self.bare()),
        }
    }
}

pub(crate) fn list(args: &[Expr]) -> String {
    args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(", ")
}
