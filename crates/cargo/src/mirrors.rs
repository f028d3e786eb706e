//! Rust's types for those of C++, with mirrors of the structs.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use gradsmith_requests::{FieldShape, RecordShape, Shape};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final \
    fn for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try \
    type typeof unsafe unsized use virtual where while yield";
/// Not even a raw identifier can be one of these.
const RESERVED: &[&str] = &["_", "crate", "self", "Self", "super"];
const PRIMITIVES: &str = "bool f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

/// The names are C++'s, and a crate need not use everything.
pub(crate) const ALLOW: &str = "#[allow(dead_code, missing_docs, non_camel_case_types, non_snake_case, \
    unpredictable_function_pointer_comparisons, clippy::all, clippy::pedantic)]";

/// By value. Behind a pointer, anything has one.
pub(crate) fn has_rust_type(shape: &Shape, records: &[RecordShape]) -> bool {
    match shape {
        Shape::Bool | Shape::Pointer { .. } => true,
        Shape::Int { bits, .. } => [8, 16, 32, 64, 128].contains(bits),
        Shape::Float(name) => matches!(name.as_str(), "float" | "double"),
        Shape::Array { of, .. } => has_rust_type(of, records),
        Shape::Record(index) => records[*index]
            .layout
            .as_ref()
            .is_some_and(|layout| layout.fields.iter().all(|field| has_rust_type(&field.shape, records))),
        Shape::Void | Shape::Function { .. } | Shape::Unknown => false,
    }
}

#[derive(Default)]
pub(crate) struct Mirrors {
    /// By the C++ name and the fields, for two sources may each have a struct of one name.
    names: BTreeMap<String, String>,
    pub taken: HashSet<String>,
    pub definitions: String,
}

impl Mirrors {
    pub fn spell(&mut self, shape: &Shape, records: &[RecordShape]) -> String {
        match shape {
            Shape::Record(index) => self.record(*index, records),
            Shape::Pointer { to, constant } => match &**to {
                Shape::Function { parameters, result } if is_callable(parameters, result, records) => {
                    let parameters: Vec<String> =
                        parameters.iter().map(|one| self.spell(one, records)).collect();
                    let result = match &**result {
                        Shape::Void => String::new(),
                        result => format!(" -> {}", self.spell(result, records)),
                    };
                    format!(
                        "::core::option::Option<unsafe extern \"C\" fn({}){result}>",
                        parameters.join(", ")
                    )
                }
                to => format!("*{} {}", if *constant { "const" } else { "mut" }, self.spell(to, records)),
            },
            _ if !has_rust_type(shape, records) => "::core::ffi::c_void".into(),
            Shape::Array { of, length } => format!("[{}; {length}]", self.spell(of, records)),
            Shape::Int { name, .. } if name == "char" => "::core::ffi::c_char".into(),
            Shape::Int { signed, is_size: true, .. } => if *signed { "isize" } else { "usize" }.into(),
            Shape::Int { signed, bits, .. } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
            Shape::Float(name) => if name == "float" { "f32" } else { "f64" }.into(),
            _ => "bool".into(),
        }
    }

    fn record(&mut self, index: usize, records: &[RecordShape]) -> String {
        let (cxx_name, key) = (&records[index].name, identity(&Shape::Record(index), records));
        if let Some(known) = self.names.get(&key) {
            return known.clone();
        }
        let name = self.new_name(cxx_name);
        // Before its fields, which may point to it.
        self.names.insert(key, name.clone());
        let Some(layout) =
            records[index].layout.as_ref().filter(|_| has_rust_type(&Shape::Record(index), records))
        else {
            _ = write!(
                self.definitions,
                "\n/// `{cxx_name}`, which only C++ can make or read.\n{ALLOW}\n#[repr(C)]\n\
                 pub struct {name} {{\n    _opaque: [u8; 0],\n}}\n"
            );
            return name;
        };
        let field = |field: &FieldShape| {
            format!("    pub {}: {},\n", identifier(&field.name), self.spell(&field.shape, records))
        };
        let (fields, size, align) =
            (layout.fields.iter().map(field).collect::<String>(), layout.size, layout.align);
        _ = write!(
            self.definitions,
            "\n/// `{cxx_name}`. Its default is all zeros, as an adjoint starts.\n{ALLOW}\n\
             #[derive(Clone, Copy, Debug, PartialEq)]\n#[repr(C, align({align}))]\npub struct {name} {{\n{fields}}}\n\n\
             impl ::core::default::Default for {name} {{\n    fn default() -> Self {{\n        \
             // SAFETY: zero is a value of every number, `bool` and pointer.\n        \
             unsafe {{ ::core::mem::zeroed() }}\n    }}\n}}\n\n\
             const _: () = assert!(::core::mem::size_of::<{name}>() == {size} && ::core::mem::align_of::<{name}>() == {align});\n"
        );
        name
    }

    /// `Grid_double` for `ns::Grid<double>`, or if that is taken, `ns_Grid_double`.
    fn new_name(&mut self, cxx_name: &str) -> String {
        let joined = |text: &str| {
            let words = text.split(|one: char| !one.is_alphanumeric() && one != '_');
            words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
        };
        let scopes = cxx_name.split('<').next().and_then(|head| head.rfind("::")).unwrap_or(0);
        let numbered = (2..).map(|number| format!("{}_{number}", joined(cxx_name)));
        let mut choices = [joined(&cxx_name[scopes..]), joined(cxx_name)].into_iter().chain(numbered);
        let is_free =
            |name: &String| !PRIMITIVES.split(' ').any(|own| own == name) && self.taken.insert(name.clone());
        identifier(&choices.find(is_free).expect("the numbers do not run out"))
    }
}

fn is_callable(parameters: &[Shape], result: &Shape, records: &[RecordShape]) -> bool {
    parameters.iter().all(|one| has_rust_type(one, records))
        && (matches!(result, Shape::Void) || has_rust_type(result, records))
}

/// Equal for what one mirror can serve. Pointers are not followed into structs, as they may lead in a circle.
fn identity(shape: &Shape, records: &[RecordShape]) -> String {
    match shape {
        Shape::Record(index) => {
            let RecordShape { name, layout } = &records[*index];
            let fields = layout.iter().flat_map(|layout| &layout.fields);
            let fields = fields.map(|field| format!("{} {};", identity(&field.shape, records), field.name));
            format!(
                "{name} {:?} {{{}}}",
                layout.as_ref().map(|layout| layout.align),
                fields.collect::<String>()
            )
        }
        Shape::Array { of, length } => format!("{}[{length}]", identity(of, records)),
        Shape::Pointer { to, .. } => match &**to {
            Shape::Int { name, .. } | Shape::Float(name) => format!("{name}*"),
            _ => "*".into(),
        },
        other => format!("{other:?}"),
    }
}

pub(crate) fn identifier(name: &str) -> String {
    match name.replace('$', "_") {
        name if RESERVED.contains(&name.as_str()) => format!("{name}_"),
        name if KEYWORDS.split(' ').any(|keyword| keyword == name) => format!("r#{name}"),
        name => name,
    }
}
