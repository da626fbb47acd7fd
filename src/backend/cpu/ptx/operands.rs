//! An instruction's operands.

use anyhow::Result;

use super::{Operand, lexer::Lexer};

/// Reads up to the end of the statement. `None` for operands of a kind that no supported instruction has.
pub fn operands<'t>(lexer: &mut Lexer<'t>) -> Option<Vec<Operand<'t>>> {
    lexer.list(b';', operand).inspect_err(|_| lexer.skip_statement()).ok()
}

fn operand<'t>(lexer: &mut Lexer<'t>) -> Result<Operand<'t>> {
    if lexer.eat(b'{') {
        return lexer.list(b'}', scalar).map(Operand::Vector);
    }
    if lexer.eat(b'(') {
        return lexer.list(b')', scalar).map(Operand::List);
    }
    if !lexer.eat(b'[') {
        return scalar(lexer);
    }
    let address = match lexer.is_at_number() {
        true => Operand::Address(None, lexer.integer()? as i64),
        false => Operand::Address(Some(lexer.word()?), lexer.offset()?),
    };
    lexer.expect(b']').map(|()| address)
}

fn scalar<'t>(lexer: &mut Lexer<'t>) -> Result<Operand<'t>> {
    if lexer.is_at_number() {
        return lexer.number().map(Operand::Number);
    }
    if lexer.eat(b'!') {
        return lexer.word().map(Operand::Not);
    }
    let name = lexer.word()?;
    Ok(if lexer.eat(b'|') { Operand::Pair(name, lexer.word()?) } else { Operand::Name(name, lexer.offset()?) })
}
