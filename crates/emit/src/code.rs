//! The code that answers one request, as items for the units of the sources that it reaches.

use std::cell::RefCell;
use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::distribute::distribute;
use crate::function::write_function;
use crate::headers::Header;
use crate::items::{About, Item, Section, placeholder};
use crate::names::{KEYWORDS, Names, identifier, is_identifier_character};
use crate::registration::{identity, named_definitions, registration};
use crate::sharing::write_callee;
use crate::spelling::Speller;

#[derive(Debug, Serialize, Deserialize)]
pub struct Code {
    /// The functions come first, each after those that it calls, recursion aside.
    pub(crate) items: Vec<Item>,
    pub(crate) entry: usize,
    /// As `gradsmith::Mode` names it.
    pub(crate) mode: String,
    /// If the request states one.
    pub(crate) order: Option<u8>,
    pub(crate) venue: Venue,
    /// For `immediate_mode`: the first and the last line of the request.
    pub(crate) immediate_lines: Option<[u32; 2]>,
    /// What tells the requested function from others.
    pub(crate) address: String,
    /// It has a run-time check, whose message names a line.
    pub names_lines: bool,
}

/// What a call needs to know about the other functions.
pub(crate) struct Linkage<'a> {
    pub functions: &'a Functions,
    /// Of their items.
    pub indices: FxHashMap<FuncId, usize>,
    pub names: FxHashMap<FuncId, String>,
    /// The functions that only their arguments find, and that are called by a bare name.
    pub friends: BTreeSet<&'a str>,
    /// The names that no variable may hide.
    pub reserved: Names<'a>,
    pub roles: &'a SecondaryMap<FuncId, Role>,
    pub on_gpu: FxHashSet<FuncId>,
    pub recursive: FxHashSet<FuncId>,
    with_tape: FxHashSet<FuncId>,
}

impl<'a> Linkage<'a> {
    fn new(
        module: &'a Module,
        functions: &'a Functions,
        roles: &'a SecondaryMap<FuncId, Role>,
        order: &[FuncId],
        venue: Venue,
    ) -> Linkage<'a> {
        let on_gpu: FxHashSet<FuncId> =
            on_gpu(functions, order[order.len() - 1], venue).into_iter().collect();
        let mut reserved = Names::default();
        [
            "tape",
            "chain",
            "Tape",
            "Storage",
            "records",
            "launch_",
            "list_",
            "result_",
            "estimate_",
            "dim3",
            "threadIdx",
            "blockIdx",
            "blockDim",
            "gridDim",
        ]
        .into_iter()
        .chain(KEYWORDS.split(' '))
        .for_each(|name| reserved.reserve(name));
        let friend = |declaration: &'a Declaration| match &declaration.syntax {
            CallSyntax::Free(name) if name.chars().all(is_identifier_character) => Some(name.as_str()),
            _ => None,
        };
        let friends: BTreeSet<&str> = module.declarations.values().filter_map(friend).collect();
        friends.iter().for_each(|name| reserved.reserve(name));
        let indices: FxHashMap<FuncId, usize> = order.iter().copied().zip(0..).collect();
        let names = indices.iter().map(|(&id, &index)| (id, placeholder(index))).collect();
        let with_tape = with_callers(functions, order, |id| {
            functions[id]
                .body
                .any(|inst| inst.op.uses_tape() || (inst.op == Op::BARRIER && !on_gpu.contains(&id)))
        });
        let recursive = recursive_functions(functions, order);
        Linkage { functions, indices, names, friends, reserved, roles, on_gpu, recursive, with_tape }
    }

    pub fn needs_tape(&self, id: FuncId) -> bool {
        self.with_tape.contains(&id)
    }
}

pub fn write_code(
    module: &Module,
    request: &Request,
    mut functions: Functions,
    roles: &SecondaryMap<FuncId, Role>,
    entry: FuncId,
) -> Code {
    let places = distribute(module, &mut functions, entry);
    let order = callees_first(&functions, [entry]);
    let linkage = Linkage::new(module, &functions, roles, &order, request.recipe.venue);
    let outline = |&id: &FuncId| Item {
        source: places[id].source,
        section: match places[id].is_shared {
            _ if request.recipe.is_immediate => Section::Immediate,
            true => Section::Shared,
            false => Section::Function,
        },
        stem: identifier(&functions[id].name),
        declaration: String::new(),
        definition: String::new(),
        about: (!places[id].is_shared).then(|| about(module, &functions[id], roles[id])),
        headers: Header::needed_by(module, request, &functions[id], &functions, linkage.on_gpu.contains(&id)),
    };
    let items = RefCell::new(order.iter().map(outline).collect::<Vec<_>>());
    let mut address = String::new();
    for source in order.iter().map(|&id| places[id].source).collect::<BTreeSet<_>>() {
        let view = module.seen_from(source);
        let speller = Speller::new(&view, source, &items, 0);
        for (index, &id) in order.iter().enumerate().filter(|&(_, &id)| places[id].source == source) {
            speller.is_on_gpu.set(linkage.on_gpu.contains(&id));
            let text = if id == entry {
                write_function(&speller, &linkage, id, true)
            } else {
                write_callee(module, &speller, &linkage, id)
            };
            if id == entry && !request.is_by_build && !request.recipe.is_immediate {
                let mut registered = registration(&speller, &linkage, id, request, &text);
                if request.recipe.is_checked {
                    registered = crate::places::with_places(module, request, registered);
                }
                speller.declare(Section::Registration, "", |_| registered);
                address = identity(&speller, request);
                let named = named_definitions(&speller, &linkage.names[&id], &functions[id], request);
                speller.declare(Section::Named, "", |_| named);
            }
            let item = &mut items.borrow_mut()[index];
            (item.declaration, item.definition) = (format!("{};\n", text.signature), text.definition);
        }
    }
    let names_lines = order.iter().any(|&id| may_name_line(&functions[id]));
    Code {
        items: items.into_inner(),
        entry: order.len() - 1,
        mode: request.recipe.spec.name.into(),
        order: (request.recipe.spec.directions == Directions::Picked).then_some(request.recipe.spec.order),
        venue: request.recipe.venue,
        immediate_lines: match request.member {
            Some(MemberIdentity::Lines { first, last, .. }) if request.recipe.is_immediate => {
                Some([first, last])
            }
            _ => None,
        },
        address,
        names_lines,
    }
}

fn may_name_line(function: &Function) -> bool {
    function.body.any(|inst| match inst.op {
        Op::Fail => match function.values.constant(inst.args[0]) {
            Some(Const::String(text)) => {
                text.windows(2).any(|pair| pair[0] == b':' && pair[1].is_ascii_digit())
            }
            _ => true,
        },
        op => op == Op::SIDE,
    })
}

fn about(module: &Module, function: &Function, role: Role) -> About {
    let mut inlined = BTreeSet::new();
    function.body.walk(&mut |inst| inlined.extend(inst.pos.calls().map(|(callee, _)| callee)));
    let users = inlined.into_iter().map(|id| &module.declarations[id]).filter(|callee| !callee.system);
    About {
        role,
        original: module.declarations[function.origin].qualified_name.clone(),
        inlined: users.map(|callee| callee.qualified_name.clone()).collect(),
    }
}
