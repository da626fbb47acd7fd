//! A file's directives, and the statements of its functions.

use anyhow::{Context, Result, bail, ensure};

use super::{
    Function, Instruction, Linkage, Statement, Unit,
    declarations::{declaration, parameter},
    lexer::Lexer,
    operands::operands,
};

pub fn parse(text: &str) -> Result<Unit<'_>> {
    let (mut lexer, mut unit) = (Lexer::new(text), Unit::default());
    while lexer.peek().is_some() {
        top_level(&mut lexer, &mut unit).with_context(|| format!("cannot read line {} of the PTX", lexer.line()))?;
    }
    Ok(unit)
}

fn top_level<'t>(lexer: &mut Lexer<'t>, unit: &mut Unit<'t>) -> Result<()> {
    let linkage = match lexer.peek_directive() {
        Some("visible") => Linkage::Visible,
        Some("weak" | "common") => Linkage::Weak,
        Some("extern") => Linkage::External,
        _ => Linkage::Internal,
    };
    if linkage != Linkage::Internal {
        lexer.directive();
    }
    let start = lexer.clone();
    match lexer.directive().context("expected a directive")? {
        "version" => _ = lexer.word()?,
        "address_size" => ensure!(lexer.integer()? == 64, "only 64-bit addresses are supported"),
        "target" => {
            let digits = lexer.word()?.trim_matches(|c: char| !c.is_ascii_digit());
            unit.target = digits.parse().context("expected an architecture")?;
            while lexer.eat(b',') {
                lexer.word()?;
            }
        }
        "file" => {
            unit.files.push((lexer.integer()? as u32, lexer.string()?));
            lexer.until('\n');
        }
        "section" => {
            let name = lexer.word()?;
            lexer.expect(b'{')?;
            unit.sections.push((name, lexer.until('}')));
        }
        "pragma" => lexer.skip_statement(),
        "alias" => match lexer.list(b';', Lexer::word)?[..] {
            [alias, function] => unit.aliases.push((alias, function)),
            _ => bail!("expected two names"),
        },
        kind @ ("func" | "entry") => unit.functions.extend(function(lexer, linkage, kind == "entry")?),
        _ => {
            *lexer = start;
            unit.variables.extend(declaration(lexer, linkage)?);
        }
    }
    Ok(())
}

/// `None` for a prototype.
fn function<'t>(lexer: &mut Lexer<'t>, linkage: Linkage, is_kernel: bool) -> Result<Option<Function<'t>>> {
    let parameters = |lexer: &mut Lexer<'t>| if lexer.eat(b'(') { lexer.list(b')', parameter) } else { Ok(Vec::new()) };
    let results = parameters(lexer)?;
    let name = lexer.word()?;
    let parameters = parameters(lexer)?;
    let mut directives = Vec::new();
    while let Some(directive) = lexer.directive() {
        let mut numbers = Vec::new();
        while lexer.is_at_number() {
            numbers.push(lexer.integer()?);
            lexer.eat(b',');
        }
        match directive {
            "pragma" => lexer.skip_statement(),
            _ => directives.push((directive, numbers)),
        }
    }
    if lexer.eat(b';') {
        return Ok(None);
    }
    lexer.expect(b'{')?;
    Ok(Some(Function { name, linkage, is_kernel, results, parameters, directives, body: body(lexer)? }))
}

fn body<'t>(lexer: &mut Lexer<'t>) -> Result<Vec<Statement<'t>>> {
    let (mut body, mut depth) = (Vec::new(), 0);
    loop {
        if lexer.eat(b'{') {
            depth += 1;
            body.push(Statement::Open);
        } else if lexer.eat(b'}') {
            if depth == 0 {
                return Ok(body);
            }
            depth -= 1;
            body.push(Statement::Close);
        } else if !lexer.eat(b';') {
            statement(lexer, &mut body)?;
        }
    }
}

fn statement<'t>(lexer: &mut Lexer<'t>, body: &mut Vec<Statement<'t>>) -> Result<()> {
    match lexer.peek_directive() {
        Some("loc") => {
            lexer.directive();
            let mut number = || lexer.integer().map(|number| number as u32);
            body.push(Statement::Location { file: number()?, line: number()?, column: number()? });
            lexer.until('\n');
        }
        Some("pragma" | "callprototype" | "calltargets") => lexer.skip_statement(),
        Some("branchtargets") => {
            lexer.directive();
            let Some(Statement::Label(name)) = body.pop() else { bail!("a list of branch targets has no name") };
            body.push(Statement::BranchTargets(name, lexer.list(b';', Lexer::word)?));
        }
        Some(_) => {
            let variables = declaration(lexer, Linkage::Internal)?;
            body.extend(variables.into_iter().map(|variable| Statement::Declaration(variable.into())));
        }
        None => {
            let mut guard = None;
            if lexer.eat(b'@') {
                let wanted = !lexer.eat(b'!');
                guard = Some((lexer.word()?, wanted));
            }
            let word = lexer.word()?;
            body.push(match lexer.eat(b':') {
                true => Statement::Label(word),
                false => Statement::Instruction(Instruction { guard, opcode: word, operands: operands(lexer) }),
            });
        }
    }
    Ok(())
}
