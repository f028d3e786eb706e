//! All that a stage reads, in terms that are the same in every module.

use std::hash::{Hash, Hasher};

use super::numbering::Numbering;
use super::{Memo, Relocate, Table};
use crate::*;

/// In instructions. Less than this is done again sooner than its types are hashed.
pub(super) const SMALLEST_SHARED: usize = 64;

/// Describes one run of a stage. It covers the module's settings, and each type, global, declaration and position that
/// what is added leads to. Of a callee it covers nothing: the stage must add what it reads of that.
///
/// If the module has no memo, or the functions are small, it ignores all that is added.
pub struct Key<'m>(Option<Description<'m>>);

struct Description<'m> {
    module: &'m Module,
    memo: &'m Memo,
    size: usize,
    words: Words,
    numbering: Numbering,
}

impl<'m> Key<'m> {
    pub fn new(module: &'m Module, stage: &str, functions: &[&Function]) -> Key<'m> {
        let Some(memo) = module.memo.as_deref() else { return Key(None) };
        let size = functions.iter().map(|function| function.body.size()).sum();
        if size < SMALLEST_SHARED {
            return Key(None);
        }
        let mut own =
            Description { module, memo, size, words: Words::default(), numbering: Numbering::new() };
        (stage, functions.len()).hash(&mut own.words);
        own.settings();
        functions.iter().for_each(|function| own.function(function));
        Key(Some(own))
    }

    /// For what holds no id of the module's.
    pub fn add(&mut self, fact: impl Hash) {
        if let Some(own) = &mut self.0 {
            fact.hash(&mut own.words);
        }
    }

    /// For a list of things that do.
    pub fn add_entities<T: Relocate + Hash>(&mut self, entities: impl IntoIterator<Item = T>) {
        if let Some(own) = &mut self.0 {
            own.entity(entities.into_iter().collect::<Vec<T>>());
        }
    }

    /// The functions that it names so far, each once.
    pub fn callees(&self) -> Vec<FuncId> {
        let entities = self.0.iter().flat_map(|own| &own.numbering.entities);
        entities
            .filter(|entity| entity.0 == Table::Functions)
            .map(|entity| FuncId::from_u32(entity.1))
            .collect()
    }

    /// As `callees`, for a stage whose results call the functions of another table. Later ids are of that one.
    pub fn take_callees(&mut self) -> Vec<FuncId> {
        let callees = self.callees();
        if let Some(own) = &mut self.0 {
            callees.iter().for_each(|id| own.numbering.forget(Table::Functions, id.as_u32()));
        }
        callees
    }

    /// Says that the stage makes new functions, and numbers them from `first` on.
    pub fn adds_functions_from(&mut self, first: FuncId) {
        if let Some(own) = &mut self.0 {
            own.numbering.first_added = Some(first.as_u32());
        }
    }

    /// What `run` gives. It is not called if it has been for an equal key.
    pub fn recall_or<T: Relocate + Clone + Send + Sync + 'static>(self, run: impl FnOnce() -> T) -> T {
        let Some(mut own) = self.0 else { return run() };
        let slot = own.memo.slot(own.digest(), own.size);
        let (mut run, mut made) = (Some(run), None);
        let stored = slot.get_or_init(|| {
            let result = made.insert(run.take().expect("it has not run")());
            Box::new(own.numbering.export(result.clone()))
        });
        let Some(run) = run else { return made.expect("it has run") };
        let stored = stored.downcast_ref::<Option<T>>().expect("a stage has one type of result");
        stored.clone().map_or_else(run, |result| own.numbering.import(result, own.module))
    }
}

impl Description<'_> {
    fn settings(&mut self) {
        let Module {
            tuning,
            local_alignment,
            starts_threads,
            types,
            files: _,
            spots: _,
            globals: _,
            declarations: _,
            next_inst: _,
            memo: _,
        } = self.module;
        (tuning, local_alignment, starts_threads, types.signed_overflow_wraps, types.any_types_may_alias)
            .hash(&mut self.words);
    }

    fn entity(&mut self, mut entity: impl Relocate + Hash) {
        entity.relocate(&mut |table, id| self.numbering.place(table, id));
        entity.hash(&mut self.words);
    }

    /// Positions do not hash themselves.
    fn spot(&mut self, spot: SpotId) {
        self.numbering.place(Table::Spots, spot.as_u32()).hash(&mut self.words);
    }

    fn function(&mut self, Function { name, origin, kind, body, values }: &Function) {
        (name, kind, values.all().count()).hash(&mut self.words);
        self.entity(*origin);
        for value in values.all() {
            values.name(value).hash(&mut self.words);
            self.entity((values.ty(value), values.constant(value).cloned()));
        }
        self.block(body);
    }

    fn block(&mut self, Block { params, insts, yields }: &Block) {
        (params, insts.len(), yields).hash(&mut self.words);
        for Inst { id, op, args, results, blocks, pos } in insts {
            self.numbering.insts.push(*id);
            (args, results, blocks.len(), pos.calls().count()).hash(&mut self.words);
            self.entity(*op);
            self.spot(pos.spot);
            for (callee, call) in pos.calls() {
                self.entity(callee);
                self.spot(call);
            }
            blocks.iter().for_each(|block| self.block(block));
        }
    }

    /// Adds what each entity is, which may name further ones.
    fn digest(&mut self) -> u128 {
        let (module, mut next, mut last_file) = (self.module, 0, None);
        while let Some(&(table, id)) = self.numbering.entities.get(next) {
            next += 1;
            match table {
                Table::Types => {
                    let ty = Ty::VOID.with_id(id);
                    module.types.sources_naming(ty).collect::<Vec<_>>().hash(&mut self.words);
                    self.entity(module.types.def(ty).cloned());
                }
                Table::Globals => self.entity(module.globals[GlobalId::from_u32(id)].clone()),
                Table::Declarations => self.declaration(module.declarations[DeclId::from_u32(id)].clone()),
                Table::Spots if id != SpotId::default().as_u32() => {
                    let Spot { file, line, column } = module.spots[SpotId::from_u32(id)];
                    let SourceFile { path, system, standard } = &module.files[file];
                    let is_another = last_file.replace(file) != Some(file);
                    (line, column, is_another.then_some((path, system, standard))).hash(&mut self.words);
                }
                Table::Spots | Table::Functions | Table::Instructions => {}
            }
        }
        xxhash_rust::xxh3::xxh3_128(self.words.0.as_flattened())
    }

    /// Its bodies are among the program's functions, whose numbers are not those of a derivative's.
    fn declaration(&mut self, mut declaration: Declaration) {
        let bodies = declaration.body.iter_mut().chain(&mut declaration.replaced_body);
        bodies.for_each(|body| *body = FuncId::from_u32(0));
        declaration.relocate(&mut |table, id| match table {
            Table::Functions => id,
            _ => self.numbering.place(table, id),
        });
        declaration.hash(&mut self.words);
    }
}

/// Hashing all at once is faster than hashing each number.
#[derive(Default)]
struct Words(Vec<[u8; 8]>);

impl Hasher for Words {
    fn write(&mut self, bytes: &[u8]) {
        self.write_usize(bytes.len());
        self.0.extend(bytes.chunks(8).map(|chunk| std::array::from_fn(|at| *chunk.get(at).unwrap_or(&0))));
    }

    fn write_u8(&mut self, number: u8) {
        self.write_u64(number.into());
    }

    fn write_u32(&mut self, number: u32) {
        self.write_u64(number.into());
    }

    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    fn write_u64(&mut self, number: u64) {
        self.0.push(number.to_le_bytes());
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.0.as_flattened())
    }
}
