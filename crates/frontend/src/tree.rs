//! What the exporter writes. Entities refer to each other by their index in the tables of `Tree`.

use gradsmith_ir::{CallSyntax, GlobalAccess, Location, MemberIdentity, Part};
use serde::{Deserialize, Serialize};

pub(crate) type TypeIndex = usize;
pub(crate) type FunctionIndex = usize;
pub(crate) type PositionIndex = usize;
pub(crate) type LocalIndex = usize;

/// The functions of one source that its requests, or those of other sources, reach.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tree {
    pub(crate) files: Vec<File>,
    /// File, line and column.
    pub(crate) positions: Vec<(usize, u32, u32)>,
    pub(crate) types: Vec<Type>,
    pub(crate) signed_overflow_wraps: bool,
    pub(crate) any_types_may_alias: bool,
    pub(crate) globals: Vec<Global>,
    pub(crate) functions: Vec<Function>,
    pub(crate) definitions: Vec<Definition>,
    pub(crate) address_taken: Vec<AddressTaken>,
    pub(crate) stored_callables: Vec<StoredCallable>,
    pub(crate) overrides: Vec<Override>,
    /// The virtual functions whose overrides are not among those.
    pub(crate) unexported_methods: Vec<String>,
    /// The names of the functions in `clad::custom_derivatives`.
    pub(crate) rules: Vec<String>,
    pub(crate) annotations: Vec<Annotation>,
    pub(crate) requests: Vec<Request>,
    /// Of the functions, in any scope, that have the own name of one that was sought.
    pub signatures: Vec<crate::Signature>,
    /// The user's macros that are in force at the end of the source, sorted.
    pub macros: Vec<String>,
    /// For a detached source: the headers that declare what its spellings name.
    pub system_includes: Vec<String>,
}

impl Tree {
    pub(crate) fn location(&self, at: PositionIndex) -> Location {
        let (file, line, column) = self.positions[at];
        Location { file: self.files[file].path.clone(), line, column }
    }

    /// Whether it has a definition or overrides of the symbol that have not been exported.
    pub fn withholds(&self, symbol: &str) -> bool {
        self.definition(symbol).is_some_and(|own| own.function.is_none())
            || self.unexported_methods.iter().any(|method| method == symbol)
    }

    pub fn offers(&self, symbol: &str) -> bool {
        self.definition(symbol).is_some() || self.overrides.iter().any(|own| own.method == symbol)
    }

    /// The source's definition of a symbol that other sources can use.
    pub fn definition(&self, symbol: &str) -> Option<&Definition> {
        self.definitions.iter().find(|definition| definition.symbol == symbol)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Definition {
    pub(crate) symbol: String,
    pub strength: Strength,
    /// None if it has not been exported.
    pub function: Option<FunctionIndex>,
    /// For a table of functions, of which `function` is any one.
    #[serde(default)]
    pub(crate) entries: Vec<TableEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TableEntry {
    pub function: FunctionIndex,
    /// From the table's variable: where each pointer on the way to the function lies.
    pub offsets: Vec<i64>,
    /// The name of the member that holds the last of them.
    pub member: Option<String>,
}

/// In the order in which the linker prefers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Strength {
    Strong,
    /// Inline or instantiated: all such definitions are the same.
    Repeatable,
    Weak,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AddressTaken {
    pub function: FunctionIndex,
    /// It is exported whatever this source calls, so calls in other sources may count on it.
    pub is_shared: bool,
}

/// What a `std::function` may hold.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoredCallable {
    pub invoker: FunctionIndex,
    /// A function of `callables.h`. It takes the manager's address, and then these names.
    pub test: String,
    pub names: Vec<String>,
    /// The function that holds a lambda, if another source may have one of the same name.
    pub private_owner: Option<String>,
}

/// What a virtual call reaches in one class.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Override {
    /// The `virtual_key` of the function that is called.
    pub method: String,
    pub vtable: usize,
    pub function: FunctionIndex,
    /// From the part that the call is made on to the one that the override belongs to, in bytes.
    pub shift: i64,
    /// The class is abstract or the library's, and counts only if the request reaches its constructor.
    pub only_if_made: bool,
}

/// What a source marks as `non_differentiable`, by its symbol or its type's key.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Annotation {
    Function(String),
    /// A function, and the position of a parameter or the name of a local.
    Within(String, String),
    Global(String),
    Type(String),
    Field(String, u32),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rules {
    pub pullback: Option<Match>,
    pub reverse_forw: Option<Match>,
    pub pushforward: Option<Match>,
    pub is_elidable: bool,
    pub lengths: Vec<RuleLengths>,
}

/// A `GRADSMITH_LENGTHS` on one of a function's rules.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RuleLengths {
    pub list: String,
    pub at: PositionIndex,
    /// What the rule calls the function's declared parameters.
    pub names: Vec<String>,
    pub constants: Vec<(String, i64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Match {
    Found(FunctionIndex),
    Mismatch { expected: String, at: PositionIndex },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Mention {
    VirtualCall(FunctionIndex),
    Type(TypeIndex),
    Global(usize),
    Function(FunctionIndex),
    Address(FunctionIndex),
    /// A rule for a whole derivative of a request's function, such as `f_grad`.
    WholeRule(FunctionIndex),
    /// Through a pointer, with this signature.
    IndirectCall(TypeIndex),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct File {
    pub path: String,
    pub system: bool,
    pub standard: bool,
}

/// A reference is written as a pointer. Types of two sources are the same if they have the same `key`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Type {
    Void,
    Bool,
    Int {
        name: String,
        bytes: u64,
        signed: bool,
    },
    Float,
    Double,
    LongDouble(u64),
    /// What a pointer to a data member holds.
    MemberOffset,
    Enum {
        spelling: String,
        key: Option<String>,
        underlying: TypeIndex,
    },
    Pointer {
        to: TypeIndex,
        constant: bool,
        volatile: bool,
    },
    Array {
        of: TypeIndex,
        length: u64,
    },
    Function {
        spelling: Option<String>,
        key: Option<String>,
    },
    Record(Record),
    Other {
        name: String,
        bytes: u64,
        may_hold_floats: bool,
    },
}

/// An incomplete class has only its names.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub name: String,
    pub spelling: Option<String>,
    pub key: Option<String>,
    pub fields: Vec<Field>,
    pub size: u64,
    pub align: u64,
    pub has_float_nodes: bool,
    pub may_hide_floats: bool,
    pub is_standard: bool,
    pub is_union: bool,
    pub is_irregular: bool,
    pub has_mutable: bool,
    pub is_dynamic: bool,
    pub copies_bitwise: bool,
    pub is_plain: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Field {
    pub name: String,
    pub ty: TypeIndex,
    pub offset: u64,
    pub reachable: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Global {
    pub name: String,
    pub symbol: Option<String>,
    pub access: GlobalAccess,
    pub address: TypeIndex,
    pub constant: bool,
    pub static_local: bool,
    #[serde(default)]
    pub is_function_table: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    /// The name of the function in namespace `clad`.
    pub mode: String,
    /// Those of `clad::opts`, and the two of `Request`.
    pub options: u64,
    /// Several for a pointer that is chosen at run time; none for what is not one known function.
    pub targets: Vec<Target>,
    pub arguments: Arguments,
    pub at: PositionIndex,
    #[serde(default)]
    pub is_by_build: bool,
    /// It stands in code for the GPU.
    #[serde(default)]
    pub is_on_device: bool,
}

impl Request {
    pub const IMMEDIATE: u64 = 1 << 15;
    /// `gradsmith check` builds the program.
    pub const CHECKED: u64 = 1 << 32;
    /// By `#pragma clad OFF`.
    pub const SWITCHED_OFF: u64 = 1 << 33;
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    pub function: FunctionIndex,
    pub member: Option<MemberIdentity>,
    pub is_lambda: bool,
    /// The parameters that own memory, each with its copy constructor and its destructor.
    pub copies: Vec<(usize, FunctionIndex, FunctionIndex)>,
    /// The parameters that hold containers, counting `this`, each with a type of `keyed_containers.h`.
    #[serde(default)]
    pub containers: Vec<(usize, String)>,
    pub named: Vec<NamedDerivative>,
    /// The integers that the lengths in the request's list name.
    pub constants: Vec<(String, i64)>,
    pub mentions: Vec<Mention>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NamedDerivative {
    pub name: String,
    pub head: String,
    pub parameters: usize,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Arguments {
    All,
    Index(i64),
    Text(String),
    NotConstant,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Function {
    pub name: String,
    pub qualified_name: String,
    pub at: PositionIndex,
    pub system: bool,
    /// For a function of the implementation's: its qualified name, without template arguments.
    pub standard_name: Option<String>,
    pub purity: Purity,
    /// For a function of the C or C++ library: its name without `std::` or `__builtin_`.
    pub library_name: Option<String>,
    pub syntax: CallSyntax,
    pub symbol: Option<String>,
    /// As `Declaration::member_pointer`.
    pub member_pointer: Option<String>,
    /// Its type, without `noexcept`.
    pub signature: TypeIndex,
    /// It takes or gives floating-point numbers, directly or not.
    pub is_numeric: bool,
    pub is_weak: bool,
    /// For a virtual function: its mangled name.
    pub virtual_key: Option<String>,
    pub has_no_address_of_its_own: bool,
    /// What the names of its rules start with.
    pub rule_stem: String,
    pub rule: Option<Rules>,
    /// What it refers to, in the order of first use.
    pub mentions: Vec<Mention>,
    pub overloaded: bool,
    pub never_returns: bool,
    pub never_throws: bool,
    /// It takes `...`, and its body never looks at those arguments.
    pub ignores_varargs: bool,
    pub pointer: TypeIndex,
    pub this: Option<TypeIndex>,
    pub parameters: Vec<Parameter>,
    pub result: TypeIndex,
    pub result_passing: Passing,
    /// As `non_differentiable`.
    pub is_annotated: bool,
    pub part: Option<Part>,
    /// For a version of `execute`: the request that it answers.
    pub executes: Option<Request>,
    pub seal: Option<Seal>,
    /// The keys of the decompositions whose factors it reads or writes.
    pub exposes: Vec<Option<String>>,
    pub threading: Threading,
    /// The most that a local asks for beyond its type's own, or 0.
    pub local_alignment: u64,
    pub locals: Vec<Local>,
    pub body: Option<Stmt>,
}

/// Another version of a decomposition's member, for requests in which nothing exposes that class's factors.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Seal {
    pub class: Option<String>,
    pub function: FunctionIndex,
}

/// By the attribute of that name.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Purity {
    Const,
    Pure,
    Unknown,
}

/// What matters about a function when many threads run it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Threading {
    pub is_kernel: bool,
    /// From `__launch_bounds__`.
    pub most_threads: Option<u32>,
    /// The globals that it uses which are `__shared__`.
    pub block_shared: Vec<usize>,
    /// Where it first uses a variable that is `thread_local` or `threadprivate`.
    pub thread_local: Option<PositionIndex>,
    /// Where its text tests `__CUDA_ARCH__`, and so may be another for the GPU.
    pub differs_on_gpu: Option<PositionIndex>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub local: LocalIndex,
    pub passing: Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Passing {
    Value,
    Reference,
    RvalueReference,
    Object,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Local {
    pub name: String,
    pub ty: TypeIndex,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Stmt {
    /// A scope.
    Block(Vec<Stmt>),
    /// Statements that belong to the enclosing scope.
    Sequence(Vec<Stmt>),
    /// `length` is that of a variable-length array; `is_result` says that it is built where it is returned.
    Declare {
        local: LocalIndex,
        length: Option<Expr>,
        is_result: bool,
        at: PositionIndex,
    },
    Initialise {
        place: Expr,
        value: Expr,
    },
    /// The object, or each element of the array, is destroyed when the scope is left.
    DestroyAtExit {
        place: Expr,
        destructor: FunctionIndex,
        /// For a base that has virtual bases.
        tables: Option<Expr>,
        when: Destruction,
    },
    /// The handlers find a number that stands for the exception in a local.
    Try {
        body: Box<Stmt>,
        exception: LocalIndex,
        handlers: Box<Stmt>,
        at: PositionIndex,
    },
    /// The exception ends with the scope.
    Caught {
        exception: LocalIndex,
        is_read: bool,
    },
    /// It runs if an exception leaves the scope.
    OnException(Vec<Stmt>),
    Evaluate(Expr),
    If {
        condition: Expr,
        then: Box<Stmt>,
        otherwise: Box<Stmt>,
    },
    Loop(Box<Loop>),
    Switch {
        value: Expr,
        sections: Vec<Section>,
    },
    Break,
    Continue,
    Return(Option<Expr>),
    Label(Label),
    Goto(Label),
    OpenMp {
        construct: Box<OpenMp>,
        at: PositionIndex,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Destruction {
    Always,
    /// It outlives the scope, as a function's result or a constructor's members do.
    OnException,
    /// It is the function's result, if that is how the scope is left.
    UnlessReturned,
}

/// In which the user's compiler evaluates operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Order {
    /// That of the text.
    #[default]
    Forward,
    Backward,
    /// It cannot be told.
    Open,
    /// For `place = call(arguments)`: the arguments, the place, and then the call.
    PlaceBeforeCall,
}

/// Private variables are plain locals, declared in the body.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum OpenMp {
    /// `sums` pairs the place of each total with the local that holds a thread's part at the end.
    Team {
        threads: Option<Expr>,
        condition: Option<Expr>,
        sums: Vec<(Expr, LocalIndex)>,
        body: Stmt,
    },
    /// A loop from 0 to `count`, shared out. The thread that has the last iteration then runs `last`.
    Share {
        count: Expr,
        index: LocalIndex,
        chunk: Option<Expr>,
        is_balanced: bool,
        body: Stmt,
        last: Stmt,
    },
    /// For the thread with this number, counted round the team.
    ByThread {
        number: i64,
        body: Stmt,
    },
    Barrier,
    Critical {
        is_atomic: bool,
        body: Stmt,
    },
    AtomicAdd {
        place: Expr,
        amount: Expr,
        subtracts: bool,
    },
    /// Makes `copy` a thread's own version of some elements of an array, each of which starts as `identity`.
    CopyArray {
        copy: LocalIndex,
        first: Expr,
        length: Expr,
        identity: Expr,
    },
    /// Runs `merge` for each of them, with `total` as the original's element and `part` as the copy's.
    MergeArray {
        copy: LocalIndex,
        original: Expr,
        total: LocalIndex,
        part: LocalIndex,
        merge: Stmt,
    },
}

/// GNU C's local labels may share a name.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Label {
    pub name: String,
    pub id: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Loop {
    /// Of a variable in the condition.
    pub declaration: Stmt,
    pub condition: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Stmt,
    pub test_first: bool,
    /// `#pragma clad checkpoint loop` stands before it.
    #[serde(default)]
    pub checkpoint: bool,
    pub at: PositionIndex,
}

/// The statements of a `switch` from one group of labels to the next.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Section {
    pub ranges: Vec<(Expr, Option<Expr>)>,
    pub is_default: bool,
    pub body: Vec<Stmt>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Expr {
    pub ty: TypeIndex,
    /// Whether it names an object, rather than giving a value.
    pub is_place: bool,
    pub at: PositionIndex,
    pub kind: Box<Kind>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Kind {
    Int(i64),
    /// Decimal digits, `inf` or `nan`.
    Float(String),
    String(Vec<u8>),
    /// Of any type.
    Zero,
    Uninitialised,
    Local(LocalIndex),
    Global(usize),
    Function(FunctionIndex),
    This,
    Same(Expr),
    /// Reads a scalar, or copies a trivial class.
    Load(Expr),
    /// Between scalars; on a place, views it as another type.
    Convert(Expr),
    Decay(Expr),
    Discard(Expr),
    Deref(Expr),
    AddressOf(Expr),
    /// Base classes count as the first fields.
    Field {
        object: Expr,
        index: u32,
    },
    /// The place of a bit-field, and the value that one of the `Fields` gives it.
    BitField {
        storage: Expr,
        bits: Bits,
    },
    IntoBits {
        value: Expr,
        bits: Bits,
    },
    /// Its offset is so many bytes from the address point of the object's virtual table.
    VirtualBase {
        object: Expr,
        slot: i64,
    },
    /// A global.
    Vtable(usize),
    /// A part of the object, at an offset that is known only at run time.
    Displace {
        object: Expr,
        bytes: Expr,
    },
    /// Of two pointers to members. `shift` is as in `Receiver`.
    MembersEqual {
        left: Expr,
        right: Expr,
        shift: u8,
    },
    /// A pointer to a member, for a base or a derived class.
    MoveMember {
        pointer: Expr,
        by: i64,
    },
    /// Between a class and one of its bases. A null pointer stays null.
    View {
        object: Expr,
        bytes: i64,
    },
    /// The same value, with no derivative.
    Detach(Expr),
    /// An argument that leads to a number with no derivative.
    DetachedPlace {
        address: Expr,
        is_constant: bool,
    },
    /// An operator, or a function of `<complex.h>`.
    Complex {
        function: String,
        operands: Vec<Expr>,
        order: Order,
    },
    /// A built-in function on integers.
    Intrinsic {
        name: String,
        arguments: Vec<Expr>,
    },
    /// With the numbers for less, equal, greater and unordered.
    ThreeWay {
        left: Expr,
        right: Expr,
        order: Order,
        results: [i64; 4],
    },
    TypeInfo,
    Negate(Expr),
    Complement(Expr),
    Not(Expr),
    Binary {
        op: String,
        left: Expr,
        right: Expr,
        #[serde(default)]
        order: Order,
    },
    Comma {
        left: Expr,
        right: Expr,
    },
    Assign {
        left: Expr,
        right: Expr,
        order: Order,
    },
    /// `left op= right`
    Update {
        op: String,
        left: Expr,
        right: Expr,
        order: Order,
        computed_as: TypeIndex,
    },
    /// `++` or `--`: the prefix form is a place, the postfix form a value.
    Step {
        place: Expr,
        by: i64,
    },
    Conditional {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    /// Evaluates `value` once, for each `Shared(id)` in `body`.
    Share {
        id: usize,
        value: Expr,
        body: Expr,
    },
    Shared(usize),
    Call(Call),
    /// `configuration` is the grid, the block, the bytes of shared memory and the stream.
    Launch {
        kernel: FunctionIndex,
        configuration: Vec<Expr>,
        arguments: Vec<Expr>,
    },
    CallIndirect {
        target: Expr,
        /// If the target is a pointer to a member.
        receiver: Option<Receiver>,
        signature: TypeIndex,
        parameters: Vec<(TypeIndex, Passing)>,
        result_passing: Passing,
        arguments: Vec<Expr>,
        order: Order,
    },
    Sorting(Sorting),
    Construct(Construct),
    /// Lives to the end of the full expression, or of the scope if `extended`.
    Temporary {
        value: Expr,
        destructor: Option<FunctionIndex>,
        extended: bool,
    },
    Fields(Vec<(u32, Expr)>),
    /// One of the `Fields` or the listed `Elements`, which is destroyed if making a later one throws.
    Part {
        value: Expr,
        destructor: FunctionIndex,
    },
    Elements {
        listed: Vec<Expr>,
        rest: Option<Expr>,
        destructor: Option<FunctionIndex>,
    },
    /// The index of the element that `rest` is initialising.
    ElementIndex,
    /// A default member initialiser, in which `This` is the aggregate that `Fields` is initialising.
    MemberDefault(Expr),
    /// A `std::initializer_list` over this array.
    InitializerList(Expr),
    /// `address` is that of a placement `new`. If it `is_counted`, the length is kept ahead of the elements.
    New {
        address: Option<Expr>,
        length: Option<Expr>,
        is_counted: bool,
        value: Option<Expr>,
    },
    Delete {
        pointer: Expr,
        destructor: Option<FunctionIndex>,
        is_virtual: bool,
        is_array: bool,
    },
    Throw(Option<Expr>),
    /// Of the exception that a handler has caught.
    Rethrow(Expr),
    /// Of a class with no spelling. `type_info` is a global, and `is_standard` says that it is a `std::exception`.
    ThrowUnnamed {
        value: Expr,
        type_info: usize,
        is_standard: bool,
    },
    Statement(Stmt),
    Unsupported(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    pub function: FunctionIndex,
    pub object: Option<Expr>,
    /// An object passed by value is a place.
    pub arguments: Vec<Expr>,
    #[serde(default)]
    pub is_virtual: bool,
    #[serde(default)]
    pub order: Order,
    /// Otherwise the object comes before the arguments, whatever their order.
    #[serde(default)]
    pub is_object_an_operand: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Construct {
    pub constructor: FunctionIndex,
    pub arguments: Vec<Expr>,
    /// For a base that has virtual bases.
    pub tables: Option<Expr>,
    /// The offsets and types of what is cleared first.
    #[serde(default)]
    pub zeroed: Vec<(i64, TypeIndex)>,
    /// Of the elements, if it makes an array.
    pub destructor: Option<FunctionIndex>,
    #[serde(default)]
    pub order: Order,
}

/// The first of a bit-field's bits in its bytes, and their number.
pub(crate) type Bits = (i64, i64);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Receiver {
    pub object: Expr,
    /// By so many bits the pointer's adjustment makes room for the mark of a virtual function.
    pub shift: u8,
}

/// A call of `qsort`, `qsort_r` or `bsearch`. The array has the type of its elements.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Sorting {
    pub searches: bool,
    pub operands: Vec<Expr>,
    pub order: Order,
    /// By which `comparison` shares the operands, and the addresses of two elements.
    pub ids: Vec<usize>,
    pub compared: [usize; 2],
    pub comparison: Expr,
}
