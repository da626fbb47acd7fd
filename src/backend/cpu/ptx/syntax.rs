//! What a PTX file holds.

#[derive(Debug, Default)]
pub struct Unit<'t> {
    /// The number in `.target sm_90`.
    pub target: u32,
    /// Each `.file` number, with its path.
    pub files: Vec<(u32, Vec<u8>)>,
    pub variables: Vec<Variable<'t>>,
    /// Those that have a body.
    pub functions: Vec<Function<'t>>,
    /// Each `.alias`, with the function that it stands for.
    pub aliases: Vec<(&'t str, &'t str)>,
    /// The name and the text of each `.section`.
    pub sections: Vec<(&'t str, &'t str)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    Internal,
    Visible,
    Weak,
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Register,
    Parameter,
    Local,
    Shared,
    Global,
    Constant,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            "local" => Self::Local,
            "shared" | "shared::cta" => Self::Shared,
            "global" => Self::Global,
            "const" => Self::Constant,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Predicate,
    Bits(u32),
    Unsigned(u32),
    Signed(u32),
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    F32,
    F64,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        let width = || name.get(1..)?.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits));
        Some(match name {
            "pred" => Self::Predicate,
            "f16" => Self::F16,
            "f16x2" => Self::F16x2,
            "bf16" => Self::Bf16,
            "bf16x2" => Self::Bf16x2,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ if name.starts_with('b') => Self::Bits(width()?),
            _ if name.starts_with('u') => Self::Unsigned(width()?),
            _ if name.starts_with('s') => Self::Signed(width()?),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 8,
            Self::Bits(bits) | Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::F16 | Self::Bf16 => 16,
            Self::F16x2 | Self::Bf16x2 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Bits(_) | Self::Unsigned(_) | Self::Signed(_))
    }
}

#[derive(Clone, Debug)]
pub struct Variable<'t> {
    pub name: &'t str,
    pub linkage: Linkage,
    pub space: Space,
    /// `None` for a type that nothing here can use, such as a texture or a vector of registers.
    pub element: Option<Type>,
    pub size: u64,
    pub align: u64,
    pub is_managed: bool,
    /// Whether this declares numbered registers, as `%r<4>` does.
    pub is_numbered: bool,
    pub initial: Vec<Initial<'t>>,
}

/// One element of an initialiser.
#[derive(Clone, Copy, Debug)]
pub enum Initial<'t> {
    Number(Number),
    /// An address, shifted right by `shift` bits.
    Address {
        symbol: &'t str,
        offset: i64,
        shift: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(u64),
    /// The bits of a float.
    Single(u32),
    Double(u64),
}

impl Number {
    /// Its bits as an operand of this type.
    pub fn bits(self, of: Type) -> u64 {
        match (self, of) {
            (Self::Integer(value), Type::Predicate) => u64::from(value != 0),
            (Self::Integer(value), Type::F32) => (value as i64 as f32).to_bits().into(),
            (Self::Integer(value), Type::F64) => (value as i64 as f64).to_bits(),
            (Self::Single(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Double(bits), _) if of.bits() == 32 => (f64::from_bits(bits) as f32).to_bits().into(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Integer(bits) | Self::Double(bits), _) => bits,
        }
    }
}

#[derive(Debug, Default)]
pub struct Function<'t> {
    pub name: &'t str,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub results: Vec<Variable<'t>>,
    pub parameters: Vec<Variable<'t>>,
    /// Such as `.maxntid`, each with its numbers.
    pub directives: Vec<(&'t str, Vec<u64>)>,
    pub body: Vec<Statement<'t>>,
}

#[derive(Debug)]
pub enum Statement<'t> {
    Open,
    Close,
    Location {
        file: u32,
        line: u32,
        column: u32,
    },
    Label(&'t str),
    /// The labels that `brx.idx` chooses from, and the name of that list.
    BranchTargets(&'t str, Vec<&'t str>),
    Declaration(Box<Variable<'t>>),
    Instruction(Instruction<'t>),
}

#[derive(Debug)]
pub struct Instruction<'t> {
    /// The predicate after `@`, and the value that it must have.
    pub guard: Option<(&'t str, bool)>,
    /// With its modifiers, as in `add.rn.f32`.
    pub opcode: &'t str,
    /// `None` if they could not be read.
    pub operands: Option<Vec<Operand<'t>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'t> {
    /// A register, label or symbol, and what is added to it.
    Name(&'t str, i64),
    /// `!p`
    Not(&'t str),
    Number(Number),
    /// `[base+offset]`
    Address(Option<&'t str>, i64),
    /// `{a, b}`
    Vector(Vec<Operand<'t>>),
    /// `(a, b)`
    List(Vec<Operand<'t>>),
    /// `d|p`
    Pair(&'t str, &'t str),
}
