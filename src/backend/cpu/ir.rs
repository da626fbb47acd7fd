//! The form between PTX and its two translations: a few kinds of operation, with the arithmetic left to C helpers.

use std::{collections::HashMap, hash::Hash, ops::Range};

use super::ptx::Type;

/// The PTX files of one CUDA module, linked.
#[derive(Default)]
pub struct Program<'t> {
    /// Those of each file are together, in the order of the files.
    pub functions: Vec<Function<'t>>,
    pub variables: Vec<Variable<'t>>,
    pub shared: Vec<SharedVariable<'t>>,
    /// Where dynamic shared memory starts.
    pub dynamic_shared: u64,
    pub helpers: Interner<Helper>,
    pub files: Interner<Vec<u8>>,
    /// Every place where a source line starts, in the order of the code.
    pub lines: Vec<Line>,
    pub refusals: Vec<Refusal>,
}

/// In global or constant memory.
pub struct Variable<'t> {
    pub name: &'t str,
    pub size: u64,
    pub is_managed: bool,
    pub is_constant: bool,
    pub initial: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// `size` bytes of an initial value that are those of `(symbol + addend) >> shift`.
pub struct Relocation {
    pub offset: usize,
    pub size: u32,
    pub symbol: Symbol,
    pub addend: i64,
    pub shift: u32,
}

pub struct SharedVariable<'t> {
    pub name: &'t str,
    pub offset: u64,
    pub size: u64,
}

/// Something whose address is known once the module is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Variable(usize),
    Function(usize),
}

#[derive(Clone, Copy)]
pub struct Line {
    pub file: usize,
    pub number: u32,
    /// Whether its file is the user's, and not the toolkit's.
    pub is_users: bool,
    /// Whether it is only there to hold a breakpoint, so that optimised code can afford to look for one.
    pub is_probed: bool,
}

/// Something that cannot run on the CPU.
pub struct Refusal {
    pub function: usize,
    pub what: String,
    pub line: Option<usize>,
}

/// A C expression of the 64-bit values `a`, `b`, `c` and so on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Helper {
    pub expression: String,
    pub inputs: usize,
    /// Whether it only computes. Any other may make the thread wait or stop.
    pub is_pure: bool,
}

#[derive(Clone, Default)]
pub struct Function<'t> {
    pub name: &'t str,
    pub unit: usize,
    pub is_kernel: bool,
    /// Whether other files may call it.
    pub is_exported: bool,
    /// The most threads that `__launch_bounds__` allows.
    pub max_threads: Option<u64>,
    pub required_block: Option<[u64; 3]>,
    pub registers: Vec<Type>,
    /// Parameters, the result, the arguments of calls, and local memory.
    pub slots: Vec<Slot>,
    pub parameters: Vec<usize>,
    pub result: Option<usize>,
    /// What DWARF may refer to.
    pub names: HashMap<&'t str, Named>,
    /// The line of its opening, if it has debug info.
    pub opening: Option<Line>,
    /// Its part of [`Program::lines`].
    pub lines: Range<usize>,
    pub labels: usize,
    pub shared: Vec<usize>,
    pub operations: Vec<Operation<'t>>,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub size: u64,
    pub align: u64,
    /// Where it is in the function's part of local memory. Only one whose address is taken is there.
    pub local: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    Register(usize),
    Slot(usize),
    Symbol(Symbol),
    Shared(usize),
    DynamicShared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Register(usize),
    Constant(u64),
    Symbol(Symbol),
    /// Where the block's shared memory starts.
    SharedWindow,
    /// The address of a byte of a slot.
    Slot(usize, i64),
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Slot(usize, u64),
    /// An address that has been checked, and an offset.
    Pointer(Value, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Of part of a struct that is only being copied, so that it may be padding.
    CopyRead,
    /// A look at a word before an atomic operation is tried on it, which may race with those of other threads.
    PeekRead,
    /// In a library that is known to race harmlessly.
    RacyRead,
    Write,
    VolatileRead,
    VolatileWrite,
    AtomicRead,
    AtomicWrite,
    AtomicUpdate,
}

/// Where an address probably leads. It decides only which test is made first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likely {
    Unknown,
    Shared,
    Global,
}

#[derive(Clone, Debug)]
pub enum Operation<'t> {
    /// The start of one of [`Program::lines`].
    Line {
        index: usize,
        ends_prologue: bool,
    },
    /// A label that DWARF refers to.
    DebugLabel(&'t str),
    Label(usize),
    Move {
        to: usize,
        from: Value,
    },
    /// A 64-bit sum, which may be an address.
    Offset {
        to: usize,
        base: Value,
        offset: Value,
    },
    Compute {
        to: Option<usize>,
        helper: usize,
        inputs: Vec<Value>,
    },
    /// Stops the thread unless it may make this access. `stored` is the first eight bytes of a write.
    Check {
        address: Value,
        size: u32,
        access: Access,
        likely: Likely,
        stored: Value,
    },
    Load {
        to: usize,
        from: Place,
        of: Type,
    },
    Store {
        to: Place,
        from: Value,
        of: Type,
    },
    /// With a condition, only if that predicate has that value.
    Jump {
        to: usize,
        condition: Option<(Value, bool)>,
    },
    Call {
        callee: Value,
        arguments: Vec<usize>,
        result: Option<usize>,
    },
    Return,
}

impl Function<'_> {
    /// How many bytes of local memory it takes.
    pub fn local_size(&self) -> u64 {
        let ends = self.slots.iter().filter_map(|slot| Some(slot.local? + slot.size));
        ends.max().unwrap_or(0).next_multiple_of(LOCAL_ALIGN)
    }

    /// What a function that is called through a pointer must agree in.
    pub fn signature(&self, parameters: &[usize], result: Option<usize>) -> (Vec<u64>, Option<u64>) {
        (parameters.iter().map(|&slot| self.slots[slot].size).collect(), result.map(|slot| self.slots[slot].size))
    }
}

/// Each function's part of local memory starts at a multiple of this.
pub const LOCAL_ALIGN: u64 = 64;

impl Operation<'_> {
    pub fn is_label(&self) -> bool {
        matches!(self, Self::Label(_) | Self::DebugLabel(_))
    }

    /// Every value that it reads.
    pub fn inputs_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Move { from, .. } | Self::Load { from: Place::Pointer(from, _), .. } => vec![from],
            Self::Offset { base, offset, .. } => vec![base, offset],
            Self::Compute { inputs, .. } => inputs.iter_mut().collect(),
            Self::Check { address, stored, .. } => vec![address, stored],
            Self::Store { to: Place::Pointer(address, _), from, .. } => vec![address, from],
            Self::Store { from, .. } => vec![from],
            Self::Jump { condition: Some((value, _)), .. } | Self::Call { callee: value, .. } => vec![value],
            _ => Vec::new(),
        }
    }
}

/// Numbers things in the order in which they first appear.
pub struct Interner<T> {
    pub items: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}
