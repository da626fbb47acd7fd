//! What a function's source says of a typed name and its symbol cannot: which namespaces are inline, what the
//! default template arguments are, and how its parameters are written.

use crate::{
    artifact::name::{Name, Part, Term},
    source::{Definition, Scope},
};

/// Whether the name's scopes are those of the definition.
pub fn is_in_scope(name: &Name, definition: &Definition) -> bool {
    aligned(name, definition).is_some()
}

/// The definition's scopes from the name's first part on, each with the part that names it, unless it is inline.
fn aligned<'a>(name: &'a Name, definition: &'a Definition) -> Option<Vec<(&'a Scope, Option<&'a Part>)>> {
    let (mut scopes, mut parts) = (definition.scopes.iter().rev(), name.parts.iter().rev());
    let mut pairs = vec![(scopes.next()?, parts.next())];
    let mut parts = parts.peekable();
    for scope in scopes {
        match parts.next_if(|part| part.word == scope.name) {
            None if parts.peek().is_none() && !name.is_absolute => break,
            None if !scope.is_inline => return None,
            part => pairs.insert(0, (scope, part)),
        }
    }
    parts.peek().is_none().then_some(pairs)
}

/// The name as the definition's symbols may have it. Empty if it cannot mean that definition.
pub fn readings(name: &Name, definition: &Definition) -> Vec<Name> {
    let complete = |(scope, part): (&Scope, Option<&Part>)| {
        let mut part = part.cloned().unwrap_or_else(|| Part { word: scope.name.clone(), ..Part::default() });
        if let Some(arguments) = &mut part.arguments {
            add_omitted(arguments, scope, definition)?;
        }
        Some(part)
    };
    let Some(parts) = aligned(name, definition).and_then(|pairs| pairs.into_iter().map(complete).collect()) else {
        return Vec::new();
    };
    let mut readings = vec![Name { is_absolute: name.is_absolute, parts }];
    // A signature that is copied from the source has typedefs and template parameters where the symbol has types.
    let parameters = |name: &Name| name.parts.last().and_then(|part| part.parameters.clone());
    if parameters(name) == parameters(&Name::parse(&format!("f({})", definition.parameters))) {
        let mut any_parameters = readings[0].clone();
        any_parameters.parts.last_mut().into_iter().for_each(|part| part.parameters = None);
        readings.push(any_parameters);
    }
    readings
}

/// Adds the template arguments that may be left off. `None` if one that may not is missing.
fn add_omitted(arguments: &mut Vec<Term>, scope: &Scope, definition: &Definition) -> Option<()> {
    for parameter in scope.template.iter().skip(arguments.len()) {
        let is_function = definition.scopes.last().is_some_and(|own| std::ptr::eq(own, scope));
        let is_deduced = is_function && definition.parameters.split(' ').any(|word| word == parameter.name);
        let default = || {
            let default = parameter.default.as_ref()?;
            let earlier = scope.template.iter().zip(&*arguments).find(|(earlier, _)| earlier.name == *default);
            Some(earlier.map_or_else(|| Term::parse(default), |(_, argument)| argument.clone()))
        };
        arguments.push(if is_deduced { Term::Any } else { default()? });
    }
    Some(())
}
