//! A PTX parser that keeps everything: instructions, `.loc` lines, labels and the DWARF sections.
//!
//! Start at [`parse`]. An instruction is kept even if its operands cannot be read, so that it can be refused by name.

mod declarations;
mod lexer;
mod operands;
mod parser;
mod syntax;

pub use parser::parse;
pub use syntax::*;
