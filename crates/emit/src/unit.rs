//! Whole units: a source, the items that requests need there, and the function by which its own find theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::LazyLock;

use gradsmith_ir::{ArgumentList, REQUESTER, Venue};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::headers::Header;
use crate::immediate::immediate_definitions;
use crate::items::{About, Item, Section, components, filled, identities, plain_parts, references};
use crate::literals::string_literal;
use crate::names::{Names, is_identifier_character};
use crate::{Code, RUNTIME_HEADERS, UNIT_MARKER};

pub struct Answer<'a> {
    pub code: &'a Code,
    pub written: &'a ArgumentList,
    /// For each source that the request reaches, the caller's key of its unit.
    pub units: &'a [usize],
    /// If the build made the request.
    pub wrapper: Option<Wrapper>,
}

/// The definitions of plain functions, each around the name of the derivative that they call.
pub struct Wrapper(pub Vec<[String; 2]>);

pub struct UnitSource<'a> {
    /// No other unit has it, and it is the same in every checkout.
    pub label: String,
    /// From the unit's folder to the source. It must need no escapes.
    pub path: String,
    /// It is compiled beside its source, and not in place of it.
    pub is_detached: bool,
    pub is_cuda: bool,
    /// The user's macros that are defined at the end of the source.
    pub macros: &'a [String],
    pub system_includes: Vec<&'a str>,
    /// Lines that make sure that the source is the one that was differentiated.
    pub checks_before: String,
    pub checks_after: String,
}

const SHARED_HEADING: &str = "// Shared with other units.\n";

/// Whether the unit with this text calls other units, or is called by them.
pub fn is_connected(unit: &str) -> bool {
    unit.contains(SHARED_HEADING)
}

/// A generated function.
#[derive(Clone, Debug)]
pub struct Node {
    /// It changes with the function's code, and with that of its callees.
    pub identity: u128,
    pub name: String,
    pub about: About,
    pub unit: usize,
    pub callees: Vec<u128>,
    /// Those that call each other have the same, which is the identity of one of them.
    pub cycle: Option<u128>,
    pub definition: String,
}

#[derive(Default)]
pub struct Assembly {
    pub units: BTreeMap<usize, String>,
    /// Each once, after those that it calls, recursion aside.
    pub nodes: Vec<Node>,
    /// For each answer, the identity of its node.
    pub entries: Vec<u128>,
}

/// An item of some answer.
#[derive(Clone, Copy)]
struct Placed<'a> {
    index: usize,
    items: &'a [Item],
    identities: &'a [u128],
}

impl<'a> Placed<'a> {
    fn item(self) -> &'a Item {
        &self.items[self.index]
    }

    fn identity(self) -> u128 {
        self.identities[self.index]
    }

    fn uses(self) -> impl Iterator<Item = Placed<'a>> {
        references(&self.item().definition).map(move |index| Placed { index, ..self })
    }

    fn fill(self, text: &str, names: &FxHashMap<u128, String>) -> String {
        filled(text, |index| &names[&self.identities[index]])
    }
}

/// The statement that finds one request's derivative.
struct Test {
    is_on_device: bool,
    text: String,
}

/// `sources` must describe each unit that an answer lists.
pub fn assemble(answers: &[Answer], sources: &BTreeMap<usize, UnitSource>) -> Assembly {
    let all_identities: Vec<Vec<u128>> = answers
        .iter()
        .map(|answer| identities(&answer.code.items, |source| &sources[&answer.units[source]].label))
        .collect();
    let placed = |answer: usize, index| Placed {
        index,
        items: &answers[answer].code.items,
        identities: &all_identities[answer],
    };
    let mut contents: BTreeMap<usize, Vec<Placed>> = BTreeMap::new();
    let mut seen = FxHashSet::default();
    for (number, answer) in answers.iter().enumerate() {
        for (index, item) in answer
            .code
            .items
            .iter()
            .enumerate()
            .filter(|&(index, _)| seen.insert(all_identities[number][index]))
        {
            contents.entry(answer.units[item.source]).or_default().push(placed(number, index));
        }
    }
    let names: FxHashMap<u128, String> = contents.values().flat_map(|items| choose_names(items)).collect();

    let mut assembly = Assembly::default();
    let mut tests: BTreeMap<usize, Vec<Test>> = BTreeMap::new();
    let mut wrappers: BTreeMap<usize, String> = BTreeMap::new();
    seen.clear();
    for (number, answer) in answers.iter().enumerate() {
        let entry = placed(number, answer.code.entry);
        assembly.entries.push(entry.identity());
        if let Some(Wrapper(definitions)) = &answer.wrapper {
            let wrappers = wrappers.entry(answer.units[REQUESTER]).or_default();
            for [before, after] in definitions {
                _ = write!(wrappers, "\n{before}gradsmith::{}{after}", names[&entry.identity()]);
            }
        } else if answer.code.immediate_lines.is_none() {
            let is_on_device = answer.code.venue == Venue::Device;
            let text = entry.fill(&lookup_test(answer), &names);
            tests.entry(answer.units[REQUESTER]).or_default().push(Test { is_on_device, text });
        }
        for members in components(&answer.code.items) {
            for member in members
                .iter()
                .map(|&index| placed(number, index))
                .filter(|member| seen.insert(member.identity()))
            {
                // The shared functions in a cycle are no nodes.
                let first = members.iter().find(|&&index| member.items[index].about.is_some());
                let is_recursive = members.len() > 1 || calls_itself(member);
                let cycle = first.filter(|_| is_recursive).map(|&index| member.identities[index]);
                assembly.nodes.extend(node(member, answer.units[member.item().source], cycle, &names));
            }
        }
    }
    for (&key, items) in &contents {
        let mut tests = tests.remove(&key).unwrap_or_default();
        // A member that has a name may be requested on the line of one that has none.
        tests.sort_by_key(|test| test.text.contains("Unnamed<"));
        let headers: BTreeSet<Header> =
            items.iter().flat_map(|placed| &placed.item().headers).copied().collect();
        let (is_cuda, has_requests) = (sources[&key].is_cuda, !tests.is_empty());
        let finders = |tests| if has_requests { finders(tests, is_cuda) } else { String::new() };
        let mut generated =
            namespace(items, &names, finders(&tests)) + &wrappers.remove(&key).unwrap_or_default();
        if is_cuda && !headers.contains(&Header::Cuda) {
            // It may name what the source declares only for the host.
            generated = format!(
                "#ifndef __CUDA_ARCH__\n{generated}#else\nnamespace gradsmith {{\n{}}}\n#endif\n",
                finders(&[])
            );
        }
        let own = answers.iter().filter(|answer| answer.units[REQUESTER] == key);
        let immediates = immediate_definitions(own.map(|answer| (answer.code, answer.written)));
        let text = format!(
            "{}\n{generated}",
            heading(&sources[&key], [&immediates, &generated], has_requests, &headers)
        );
        assembly.units.insert(key, text);
    }
    assembly
}

/// The first placeholder is the function's own name.
fn calls_itself(function: Placed) -> bool {
    function.uses().filter(|used| used.index == function.index).count() > 1
}

fn node(placed: Placed, unit: usize, cycle: Option<u128>, names: &FxHashMap<u128, String>) -> Option<Node> {
    let about = placed.item().about.clone()?;
    let behind_shared = placed.uses().flat_map(|used| match used.item().section {
        Section::Shared => used.uses().collect(),
        _ => vec![used],
    });
    let mut seen = FxHashSet::default();
    let callees = behind_shared.filter(|used| used.item().about.is_some()).skip(1).map(Placed::identity);
    Some(Node {
        identity: placed.identity(),
        name: names[&placed.identity()].clone(),
        about,
        unit,
        callees: callees.filter(|&callee| seen.insert(callee)).collect(),
        cycle,
        definition: placed.fill(&placed.item().definition, names),
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_identifier_character(character))
}

/// No variable hides them, and those that the linker sees are unique in the program.
fn choose_names(items: &[Placed]) -> Vec<(u128, String)> {
    let taken: FxHashSet<&str> =
        items.iter().flat_map(|placed| plain_parts(&placed.item().definition)).flat_map(words).collect();
    let mut names = Names::default();
    taken.into_iter().for_each(|word| names.reserve(word));
    let name = |placed: &Placed| match placed.item() {
        Item { section: Section::Shared | Section::Linked, stem, .. } => {
            // The members of one recursion differ only in their lowest bits.
            format!("{stem}_{:012x}", placed.identity() & ((1 << 48) - 1))
        }
        Item { stem, .. } => names.declare(Some(stem)),
    };
    items.iter().map(|placed| placed.identity()).zip(items.iter().map(name)).collect()
}

fn namespace(items: &[Placed], names: &FxHashMap<u128, String>, finders: String) -> String {
    let of = |section| items.iter().copied().filter(move |placed| placed.item().section == section);
    let define = |placed: Placed| placed.fill(&placed.item().definition, names);
    let declare = |placed: Placed| placed.fill(&placed.item().declaration, names);
    let mut declared = FxHashSet::default();

    let shared =
        items.iter().flat_map(|placed| placed.uses()).filter(|used| used.item().section == Section::Shared);
    let shared = shared.filter(|used| declared.insert(used.identity())).map(declare).collect::<String>();
    let mut outer = vec![by_symbol(&of(Section::Linked).map(define).collect::<String>())];
    outer.extend((!shared.is_empty()).then(|| format!("{SHARED_HEADING}{shared}")));

    let mut inner = vec![of(Section::Data).map(define).collect::<String>()];
    for function in of(Section::Function) {
        declared.insert(function.identity());
        let ahead = function
            .uses()
            .filter(|used| used.item().section == Section::Function && declared.insert(used.identity()));
        inner.extend(ahead.map(declare).chain([define(function)]));
    }
    if !finders.is_empty() {
        inner.push(format!(
            "// What `clad::gradient` and `clad::differentiate` return.\nnamespace requested {{\n{}\n}}  // namespace requested\n",
            of(Section::Registration).map(define).collect::<String>()
        ));
    }
    inner.retain(|part| !part.is_empty());
    outer.extend(
        (!inner.is_empty()).then(|| format!("namespace {{\n\n{}\n}}  // namespace\n", inner.join("\n"))),
    );
    outer.extend(of(Section::Shared).map(define));
    outer.push(finders);
    outer.retain(|part| !part.is_empty());
    let named: String = of(Section::Named).map(define).collect();
    format!("namespace gradsmith {{\n\n{}\n}}  // namespace gradsmith\n{named}", outer.join("\n"))
}

/// The header expands them, and says why.
fn by_symbol(declarations: &str) -> String {
    let lines: String = declarations.lines().map(|line| format!(" \\\n  {line}")).collect();
    match lines.is_empty() {
        true => lines,
        false => format!("#define GRADSMITH_BY_SYMBOL{lines}\n#include \"gradsmith/by_symbol.h\"\n"),
    }
}

fn finders(tests: &[Test], is_cuda: bool) -> String {
    let finder = |is_on_device: bool, head: &str| {
        let mut seen = FxHashSet::default();
        let own = tests.iter().filter(|test| test.is_on_device == is_on_device && seen.insert(&test.text));
        let own: String = own.map(|test| test.text.as_str()).collect();
        format!(
            "template <class Source>\n{head}(const Request& request) {{\n{own}  fail_to_find(request);\n}}\n"
        )
    };
    let on_device = is_cuda.then(|| finder(true, "__device__ Derivative find_on_device"));
    finder(false, "Derivative find_in_generated_unit") + &on_device.unwrap_or_default()
}

pub(crate) fn spelled_list(written: &ArgumentList) -> String {
    match written {
        ArgumentList::All => "{}".into(),
        ArgumentList::Index(index) => index.to_string(),
        ArgumentList::Text(text) => match text.rsplit_once(ArgumentList::ARROW) {
            Some((inputs, outputs)) => {
                format!("{{{}, {}}}", string_literal(inputs.as_bytes()), string_literal(outputs.as_bytes()))
            }
            None => string_literal(text.as_bytes()),
        },
    }
}

fn lookup_test(Answer { code, written, .. }: &Answer) -> String {
    let (mode, order) = (
        &code.mode,
        code.order.map_or(String::new(), |order| format!("request.arguments.order == {order} && ")),
    );
    let list = spelled_list(written);
    let entry = crate::items::placeholder(code.entry);
    // The static variables of an inline function exist only if the original is compiled too.
    let uses_statics = code.items.iter().any(|item| item.headers.contains(&Header::Statics));
    let address = if uses_statics { format!("kept({})", code.address) } else { code.address.clone() };
    format!("  if ({order}request.is(Mode::{mode}, {address}, {list})) return requested::{entry}();\n")
}

/// GCC takes an included source for a header, where a class's use of an anonymous namespace is suspect.
const SOURCE_IS_NO_HEADER: &str = "#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored \"-Wsubobject-linkage\"
#endif
";

/// A compiler would drop or reshape a function's static variable, believing that nothing else can reach it.
const KEEP_STATICS: [&str; 2] = [
    "#ifdef __clang__
#pragma clang diagnostic ignored \"-Wpragma-clang-attribute\"
#pragma clang attribute push(__attribute__((annotate(\"kept\"))), apply_to = variable(is_global))
#else
#pragma GCC optimize(\"no-toplevel-reorder\")
#endif
",
    "#ifdef __clang__
#pragma clang attribute pop
#endif
",
];

static RUNTIME_WORDS: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| RUNTIME_HEADERS.iter().flat_map(|(_, text)| words(text)).collect());

/// The second line names the source, in quotes.
fn heading(
    source: &UnitSource,
    [immediates, generated]: [&str; 2],
    has_requests: bool,
    headers: &BTreeSet<Header>,
) -> String {
    let mut text = String::from(UNIT_MARKER);
    if source.is_detached {
        _ = writeln!(text, "// Compile this beside \"{}\".", source.path);
        source.system_includes.iter().for_each(|header| _ = writeln!(text, "#include <{header}>"));
    } else {
        _ = writeln!(text, "// Compile this in place of \"{}\".", source.path);
        text += &source.checks_before;
        text += SOURCE_IS_NO_HEADER;
        text += immediates;
        let [before, after] = if headers.contains(&Header::Statics) { KEEP_STATICS } else { [""; 2] };
        _ = write!(text, "{before}#include \"{}\"\n{after}", source.path);
    }
    text += &source.checks_after;
    text.push('\n');
    let used: FxHashSet<&str> = words(generated).collect();
    for name in source.macros.iter().filter(|_| !source.is_detached) {
        // With no request, the standard headers that we need may follow the user's macros too.
        let is_in_the_way = used.contains(name.as_str())
            || RUNTIME_WORDS.contains(name.as_str())
            || (!has_requests && name.contains(char::is_lowercase));
        // `mpicxx` does not mark MPI's headers as the system's.
        if is_in_the_way
            && !["GRADSMITH_", "CLAD_", "MPI_", "_"].iter().any(|prefix| name.starts_with(prefix))
        {
            _ = writeln!(text, "#undef {name}");
        }
    }
    let headers =
        headers.iter().map(|header| header.stem()).chain(["math", "objects", "tape"].map(String::from));
    text += "#include \"gradsmith/unit.h\"\n";
    text + &headers.map(|name| format!("#include \"gradsmith/{name}.h\"\n")).collect::<String>()
}
