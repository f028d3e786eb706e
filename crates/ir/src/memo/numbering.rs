//! Numbers what a key names in the order of first use, so that equal keys agree on every number.

use rustc_hash::FxHashMap;

use super::{Relocate, Table};
use crate::*;

pub(super) struct Numbering {
    /// The table and the id for each number.
    pub entities: Vec<(Table, u32)>,
    places: FxHashMap<(Table, u32), u32>,
    /// Instructions are numbered apart, as nothing refers to them.
    pub insts: Vec<InstId>,
    /// The id of the first function that the stage adds. Their numbers follow all others.
    pub first_added: Option<u32>,
    built_in_types: u32,
}

impl Numbering {
    /// It starts with what any stage may name by itself: the built-in types, and the position that stands for none.
    pub fn new() -> Numbering {
        let entities: Vec<_> = Types::default().all().map(|ty| (Table::Types, ty.id())).collect();
        let built_in_types = entities.len() as u32;
        let places = entities.iter().copied().zip(0..).collect();
        let mut numbering =
            Numbering { entities, places, insts: Vec::new(), first_added: None, built_in_types };
        numbering.place(Table::Spots, SpotId::default().as_u32());
        numbering
    }

    pub fn place(&mut self, table: Table, id: u32) -> u32 {
        if table == Table::Types && id < self.built_in_types {
            return id;
        }
        *self.places.entry((table, id)).or_insert_with(|| {
            self.entities.push((table, id));
            self.entities.len() as u32 - 1
        })
    }

    /// The id gets a new number at its next use.
    pub fn forget(&mut self, table: Table, id: u32) {
        self.places.remove(&(table, id));
    }

    /// Puts numbers in place of a result's ids. None if it names something that its key does not.
    pub fn export<T: Relocate>(&self, mut result: T) -> Option<T> {
        let mut insts: FxHashMap<u32, u32> = self.insts.iter().map(|id| id.as_u32()).zip(0..).collect();
        let (mut new_insts, mut is_whole) = (self.insts.len() as u32.., true);
        result.relocate(&mut |table, id| match (table, self.first_added) {
            (Table::Instructions, _) => {
                *insts.entry(id).or_insert_with(|| new_insts.next().expect("it has no end"))
            }
            (Table::Functions, Some(first)) if id >= first => self.entities.len() as u32 + id - first,
            _ => {
                let place = self.places.get(&(table, id));
                is_whole &= place.is_some();
                place.copied().unwrap_or(id)
            }
        });
        is_whole.then_some(result)
    }

    /// Puts ids in place of an exported result's numbers. An instruction that took over an id does so here too.
    pub fn import<T: Relocate>(mut self, mut result: T, module: &Module) -> T {
        result.relocate(&mut |table, number| {
            if table == Table::Instructions {
                self.insts.extend((self.insts.len()..=number as usize).map(|_| module.new_inst_id()));
                return self.insts[number as usize].as_u32();
            }
            let added =
                || self.first_added.expect("the stage adds functions") + number - self.entities.len() as u32;
            self.entities.get(number as usize).map_or_else(added, |entity| entity.1)
        });
        result
    }
}
