use std::sync::atomic::{AtomicUsize, Ordering};

use super::key::SMALLEST_SHARED;
use super::*;
use crate::*;

/// A module with a function that loads a member again and again.
struct Sample {
    module: Module,
    function: Function,
    record: Ty,
    /// Nothing in the function leads to it.
    unrelated: Ty,
}

/// `padding` shifts all the ids.
fn sample(memo: &Arc<Memo>, padding: u32) -> Sample {
    let mut module = Module { memo: Some(Arc::clone(memo)), ..Module::default() };
    module.files.push(SourceFile { path: "a.cpp".into(), system: false, standard: false });
    let result = Parameter { name: String::new(), ty: Ty::VOID, passing: Passing::Value };
    let mut entities = |line| {
        let at = module.spots.push(Spot { file: 0, line, column: 1 });
        let declaration = Declaration::made_up("f", at, REQUESTER, Vec::new(), result.clone());
        (
            at,
            module.declarations.push(declaration),
            module.types.add(record_of(Ty::DOUBLE)),
            module.new_inst_id(),
        )
    };
    let unrelated = (0..=padding).map(|line| entities(line).2).collect::<Vec<_>>()[padding as usize];
    let (at, origin, record, _) = entities(100);
    let mut b = Builder::new(&module);
    b.pos = Pos::at(at).inlined_at(origin, &Pos::at(at));
    let object = b.values.add(record.pointer(), None);
    let member = b.field(object, 0);
    let loaded = (0..SMALLEST_SHARED).map(|_| b.load(member)).collect();
    b.effect(Op::Call(FuncId::from_u32(padding)), &[]);
    let function = b.finish("f".into(), origin, FunctionKind::Plain, vec![object], loaded);
    Sample { module, function, record, unrelated }
}

fn record_of(ty: Ty) -> TypeDef {
    let fields = vec![Field { name: "x".into(), ty, offset: 0, reachable: true }];
    TypeDef::Record(Record { fields, size: 8, align: 8, ..Record::default() })
}

impl Sample {
    /// A stage that changes nothing, and counts its runs.
    fn copy(&self, runs: &AtomicUsize) -> Function {
        Key::new(&self.module, "copy", &[&self.function]).recall_or(|| {
            runs.fetch_add(1, Ordering::Relaxed);
            self.function.clone()
        })
    }
}

fn ids(mut function: Function) -> Vec<(Table, u32)> {
    let mut ids = Vec::new();
    function.relocate(&mut |table, id| {
        ids.push((table, id));
        id
    });
    ids
}

#[test]
fn threads_share_one_run_and_each_gets_its_own_ids() {
    let (memo, runs) = (&Arc::default(), &AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for padding in 0..8 {
            scope.spawn(move || {
                let sample = sample(memo, padding);
                let copy = sample.copy(runs);
                assert_eq!(copy.values.ty(copy.body.params[0]), sample.record.pointer());
                assert_eq!(format!("{:?}", copy.body), format!("{:?}", sample.function.body));
                assert_eq!(ids(copy), ids(sample.function));
            });
        }
    });
    assert_eq!(runs.load(Ordering::Relaxed), 1);
}

#[test]
fn a_change_in_what_the_function_leads_to_is_another_run() {
    let changes: [fn(&mut Sample); 7] = [
        |_| {},
        |own| own.module.types.redefine(own.record, record_of(Ty::LONG)),
        |own| own.module.types.any_types_may_alias = true,
        |own| own.module.tuning.lanes = false,
        |own| own.module.declarations[own.function.origin].never_returns = true,
        |own| own.module.spots[own.function.body.insts[0].pos.spot].line += 1,
        |own| own.function.body.yields.reverse(),
    ];
    let (memo, runs) = (Arc::default(), AtomicUsize::new(0));
    for (earlier, change) in changes.into_iter().enumerate() {
        let mut sample = sample(&memo, 0);
        change(&mut sample);
        sample.copy(&runs);
        assert_eq!(runs.load(Ordering::Relaxed), earlier + 1);
    }
}

#[test]
fn a_result_that_names_more_than_its_key_is_not_shared() {
    let memo = Arc::default();
    for sample in [0, 1].map(|padding| sample(&memo, padding)) {
        let key = Key::new(&sample.module, "stray", &[&sample.function]);
        assert_eq!(key.recall_or(|| sample.unrelated), sample.unrelated);
    }
}
