//! Declarations of variables, parameters and registers.

use anyhow::{Context, Result, ensure};

use super::{Initial, Linkage, Number, Space, Type, Variable, lexer::Lexer};

/// No GPU has this much memory.
const MAX_BYTES: u64 = 1 << 40;

/// One statement, which may declare several names.
pub fn declaration<'t>(lexer: &mut Lexer<'t>, linkage: Linkage) -> Result<Vec<Variable<'t>>> {
    let common = Variable { linkage, ..qualifiers(lexer)? };
    lexer.list(b';', |lexer| declarator(lexer, common.clone()))
}

pub fn parameter<'t>(lexer: &mut Lexer<'t>) -> Result<Variable<'t>> {
    let common = qualifiers(lexer)?;
    declarator(lexer, common)
}

/// What precedes the names, as a variable of one element.
fn qualifiers<'t>(lexer: &mut Lexer<'t>) -> Result<Variable<'t>> {
    let (mut space, mut element, mut align, mut lanes) = (None, None, None, 1);
    let (mut is_managed, mut is_pointer) = (false, false);
    while let Some(word) = lexer.directive() {
        match word {
            // After `.ptr`, the space and the alignment are those of what is pointed at.
            "ptr" => is_pointer = true,
            "align" if is_pointer => _ = lexer.integer()?,
            "align" => align = Some(lexer.integer()?),
            "attribute" => is_managed = lexer.until(')').contains(".managed"),
            "v2" => lanes = 2,
            "v4" => lanes = 4,
            _ => {
                space = space.or(Space::named(word));
                element = element.or(Type::named(word));
            }
        }
    }
    let space = space.context("expected a declaration")?;
    let size = lanes * element.map_or(8, |element: Type| u64::from(element.bytes()));
    let align = align.unwrap_or(size);
    ensure!(align.is_power_of_two() && align <= 1 << 20, "an alignment of {align} is not valid");
    Ok(Variable {
        name: "",
        linkage: Linkage::Internal,
        space,
        element: element.filter(|_| space != Space::Register || lanes == 1),
        size,
        align,
        is_managed,
        is_numbered: false,
        initial: Vec::new(),
    })
}

fn declarator<'t>(lexer: &mut Lexer<'t>, mut variable: Variable<'t>) -> Result<Variable<'t>> {
    variable.name = lexer.word()?;
    if lexer.eat(b'<') {
        variable.is_numbered = true;
        lexer.until('>');
    }
    let mut dimensions = 0;
    while lexer.eat(b'[') {
        let length = if lexer.peek() == Some(b']') { 0 } else { lexer.integer()? };
        variable.size = variable.size.saturating_mul(length);
        dimensions += 1;
        lexer.expect(b']')?;
    }
    if lexer.eat(b'=') {
        ensure!(dimensions <= 1, "{} has a nested initialiser, which is not supported", variable.name);
        variable.initial = if lexer.eat(b'{') { lexer.list(b'}', initial)? } else { vec![initial(lexer)?] };
        let element = variable.element.map_or(8, Type::bytes);
        variable.size = variable.size.max(variable.initial.len() as u64 * u64::from(element));
    }
    ensure!(variable.size <= MAX_BYTES, "{} is too large", variable.name);
    Ok(variable)
}

fn initial<'t>(lexer: &mut Lexer<'t>) -> Result<Initial<'t>> {
    if !lexer.is_at_number() {
        return address(lexer, 0);
    }
    match lexer.number()? {
        // `0xFF00(name)` is one byte of an address.
        Number::Integer(mask) if lexer.eat(b'(') => {
            let byte = address(lexer, mask.trailing_zeros() % 64)?;
            lexer.expect(b')').map(|()| byte)
        }
        number => Ok(Initial::Number(number)),
    }
}

fn address<'t>(lexer: &mut Lexer<'t>, shift: u32) -> Result<Initial<'t>> {
    let mut symbol = lexer.word()?;
    if symbol == "generic" && lexer.eat(b'(') {
        symbol = lexer.word()?;
        lexer.expect(b')')?;
    }
    Ok(Initial::Address { symbol, offset: lexer.offset()?, shift })
}
