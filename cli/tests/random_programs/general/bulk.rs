//! Copies of whole arrays of several dimensions, and of arrays of structs.
//!
//! Only `memcpy`, `memmove` and `memset` cross from row to row, as a pointer to an element may not.

use super::writer::{SIZE, Scope, Writer};
use crate::random::Random;

/// A type of element, the ways from it to its numbers, and the extents of the array.
type Shape = (&'static str, &'static [&'static str], &'static [usize]);

const SHAPES: [Shape; 7] = [
    ("real", &[""], &[2, 3]),
    ("real", &[""], &[3, 4]),
    ("real", &[""], &[6, 5]),
    ("real", &[""], &[2, 3, 2]),
    ("Pair", &[".first", ".second"], &[4]),
    ("Pair", &[".first", ".second"], &[3, 2]),
    ("Tile", &[".cells[(@) % 2][(@) % 3]", ".edge[(@) % 2].second"], &[2]),
];

/// Two arrays of one shape.
pub struct Twins {
    shape: Shape,
    /// Without initialisers.
    pub declarations: Vec<String>,
    arrays: [String; 2],
    /// The structs of which each array is a member, unless they share one or have none.
    owners: Option<[String; 2]>,
}

impl Twins {
    pub fn draw(random: &Random, name: &str) -> Self {
        let shape = *random.pick(&SHAPES);
        let (element, _, extents) = shape;
        let extents: String = extents.iter().map(|extent| format!("[{extent}]")).collect();
        let names = [name.to_owned(), format!("{name}_twin")];
        let layers = |name: &String| format!("Layers<{element}{extents}> {name}");
        let (declarations, arrays, owners) = match random.below(4) {
            0 => (vec![layers(&names[0])], [format!("{name}.now"), format!("{name}.next")], None),
            1 => (names.iter().map(layers).collect(), names.clone().map(|name| name + ".now"), Some(names)),
            _ => (names.iter().map(|name| format!("{element} {name}{extents}")).collect(), names, None),
        };
        Self { shape, declarations, arrays, owners }
    }

    pub fn enter(&self, scope: &mut Scope) {
        let [one, other] = &self.arrays;
        scope.indexed.extend([one, other].into_iter().flat_map(|array| self.numbers(array)));
        scope.copies.extend([self.copies(one, other), self.copies(other, one)].concat());
        scope.copies.extend(self.owners.iter().map(|[one, other]| format!("{other} = {one};")));
    }

    fn numbers(&self, array: &str) -> Vec<String> {
        let (_, members, extents) = self.shape;
        members.iter().map(|member| format!("{array}{}{member}", subscripts(extents))).collect()
    }

    fn copies(&self, to: &str, from: &str) -> Vec<String> {
        let (element, _, extents) = self.shape;
        let (rows, (columns, outer)) = (extents[0], extents.split_last().expect("there is an extent"));
        let (row, last_row, any) = (subscripts(&[rows]), subscripts(outer), subscripts(extents));
        let mut copies = vec![
            format!("std::memcpy({to}, {from}, sizeof {to});"),
            format!("std::memmove(&{to}, &{from}, sizeof {to});"),
            format!("std::memcpy({to}, {from}, (1 + n % {rows}) * sizeof {to}[0]);"),
            format!("std::memcpy(&{to}{row}, &{from}{row}, sizeof {to}[0]);"),
            format!("std::memmove({to} + 1, {to}, {} * sizeof {to}[0]);", rows - 1),
            format!("std::memmove({to}, {to} + 1, {} * sizeof {to}[0]);", rows - 1),
            format!("std::memset({to} + 1, 0, {} * sizeof {to}[0]);", rows - 1),
            format!("std::copy_n({from}{last_row}, {columns}, {to}{last_row});"),
            format!(
                "std::copy({from}{0}, {from}{0} + {columns}, {to}{last_row});",
                "[1]".repeat(outer.len())
            ),
        ];
        copies.extend((element != "real").then(|| format!("{to}{any} = {from}{any};")));
        copies
    }
}

fn subscripts(extents: &[usize]) -> String {
    extents.iter().map(|extent| format!("[(@) % {extent}]")).collect()
}

impl Writer<'_> {
    pub fn local_twins(&mut self) {
        let twins = Twins::draw(self.random, &self.fresh("mesh"));
        for declaration in &twins.declarations {
            self.line(format!("{declaration} = {{}};"));
        }
        self.start_twins(&twins);
    }

    /// They still hold what the last call left.
    pub fn global_twins(&mut self, twins: &Twins) {
        for array in &twins.arrays {
            self.line(format!("std::memset({array}, 0, sizeof {array});"));
        }
        self.start_twins(twins);
    }

    pub fn bulk_copy(&mut self) {
        self.line(self.with_index(self.random.pick(&self.scope.copies).as_str()));
    }

    fn start_twins(&mut self, twins: &Twins) {
        let ([one, other], (element, ..)) = (&twins.arrays, twins.shape);
        if element == "real" && self.random.one_in(2) {
            self.line(format!("std::memcpy({other}, {}, {SIZE} * sizeof(real));", self.array(false).pointer));
        }
        for number in twins.numbers(one) {
            self.for_each_element(|writer| format!("{} = {};", number.replace('@', "e"), writer.value()));
        }
        self.line(self.with_index(self.random.pick(&twins.copies(other, one)).as_str()));
        twins.enter(&mut self.scope);
        if element == "real" && self.random.one_in(4) {
            self.line(format!("std::memcpy({}, {other}, {SIZE} * sizeof(real));", self.array(true).pointer));
        }
    }
}
