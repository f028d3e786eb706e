//! For `gradsmith check`: where in the arguments the inputs lie that no report at run time can tell.

use gradsmith_ir::*;

use crate::literals::string_literal;

struct Table<'a> {
    types: &'a Types,
    text: String,
}

/// A registration that gives its derivative a list of `gradsmith::Place`.
pub(crate) fn with_places(module: &Module, request: &Request, registration: String) -> String {
    let (declared, spec) = (module.declarations[request.function].all_parameters(), request.recipe.spec);
    let mut table = Table { types: &module.types, text: String::new() };
    for input in &request.recipe.inputs {
        let Parameter { name, ty, passing } = &declared[input.parameter];
        let object = if ty.is_pointer() { ty.pointee() } else { *ty };
        match spec.directions {
            Directions::Picked => table.picked(input, &declared[input.parameter]),
            // Its driver tells of them as it runs.
            Directions::Columns(_) => {}
            _ if ty.is_float() || *passing == Passing::Object => table.all(input.parameter, name, 0, object),
            _ => {}
        }
    }
    let (before, returned) =
        registration.split_at(registration.find("\n  };\n").expect("its lambda ends") + 6);
    let made = returned.strip_prefix("  return ").and_then(|rest| rest.strip_suffix(";\n}\n"));
    format!(
        "{before}  static constexpr Place places[] = {{{}{{}}}};\n  return with_places({}, places);\n}}\n",
        table.text,
        made.expect("it ends by returning the derivative")
    )
}

impl Table<'_> {
    fn add(&mut self, parameter: usize, name: &str, (offset, ty): (u64, Ty), first: i64, count: i64) {
        let size = if ty.is_float() { self.types.size(ty) } else { 0 };
        self.text += &format!(
            "{{{parameter}, {}, {offset}, {size}, {first}, {count}}}, ",
            string_literal(name.as_bytes())
        );
    }

    fn picked(&mut self, input: &Input, parameter: &Parameter) {
        let (name, offset, ty) = input.locate(parameter, self.types);
        self.add(input.parameter, &name, (offset, ty), input.first_index().map_or(-1, i64::from), 1);
    }

    /// Each number of something that is passed by value.
    fn all(&mut self, parameter: usize, name: &str, offset: u64, ty: Ty) {
        let (types, element) = (self.types, self.types.element(ty));
        let count = types.size(ty) / types.size(element).max(1);
        if element.is_float() {
            return self.add(
                parameter,
                name,
                (offset, element),
                if element == ty { -1 } else { 0 },
                count as i64,
            );
        }
        let Some(record) = types.record(element).filter(|record| !record.is_union) else { return };
        for (index, field) in
            (0..count).flat_map(|index| record.fields.iter().map(move |field| (index, field)))
        {
            let subscript = if element == ty { String::new() } else { format!("[{index}]") };
            let dot = if field.name.is_empty() { "" } else { "." };
            let name = format!("{name}{subscript}{dot}{}", field.name);
            self.all(parameter, &name, offset + index * record.size + field.offset, field.ty);
        }
    }
}
