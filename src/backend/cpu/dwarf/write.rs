//! Writes the entries as assembly for one DWARF 4 compilation unit.

use std::fmt::Write;

use anyhow::Result;
use gimli::{DwAt, DwForm, DwOp, DwTag, constants as dw, leb128};

use super::{
    super::{
        emit::{
            layout::{self, Frame},
            name_apart_from_stub, quoted,
        },
        ir::{Interner, Named, Program},
        link::Scope,
    },
    read::{Attribute, DebugInfo, Entry, Reader, Word},
    types::{NUMBERS, Types},
};

/// Where the things that the DWARF names have gone.
pub struct Places<'p, 't> {
    pub program: &'p Program<'t>,
    pub scope: &'p Scope<'t>,
    /// The function that starts at a label.
    pub function_at: &'p dyn Fn(&str) -> Option<usize>,
    /// The assembler's name for a label of the PTX, if the code has it.
    pub label: &'p dyn Fn(&str) -> Option<String>,
}

/// A location, with the address that it starts from if that is known only to the linker.
#[derive(Default)]
struct Expression {
    bytes: Vec<u8>,
    addresses: Vec<(usize, String)>,
}

impl Expression {
    fn push(&mut self, operation: DwOp) {
        self.bytes.push(operation.0);
    }

    fn push_signed(&mut self, operation: DwOp, operand: i64) {
        self.push(operation);
        self.bytes.extend(leb128::write::Leb128::signed(operand).bytes());
    }

    fn add(&mut self, offset: i64) {
        self.push_signed(dw::DW_OP_consts, offset);
        self.push(dw::DW_OP_plus);
    }

    /// `length` is the directive for the count of bytes that comes first.
    fn assembly(&self, length: &str) -> String {
        let (mut text, mut done) = (format!("{length} {}\n", self.bytes.len()), 0);
        for (at, address) in &self.addresses {
            _ = writeln!(text, ".ascii {}\n.quad {address}", quoted(&self.bytes[done..*at]));
            done = at + 8;
        }
        text + &format!(".ascii {}\n", quoted(&self.bytes[done..]))
    }
}

type Shape = (DwTag, bool, Vec<(DwAt, DwForm)>);
/// An attribute's form, and its value as assembly.
type Written = (DwForm, String);

struct Writer<'p, 't> {
    places: &'p Places<'p, 't>,
    debug: &'p DebugInfo<'t>,
    types: Types<'p, 'p, 't>,
    shapes: Interner<Shape>,
    info: String,
    locations: String,
    ranges: String,
    /// The function that the entries are in, with its depth.
    function: Option<(usize, Frame, usize)>,
}

/// The code must lie between the labels `.Ltext` and `.Ltext_end`, and have no lines before `.Lfunctions`.
/// With no entries, the unit has only its lines.
pub fn write<'t>(entries: &[Entry<'_, 't>], debug: &DebugInfo<'t>, places: &Places<'_, 't>) -> Result<String> {
    let [info, locations, ranges] = Default::default();
    let mut writer = Writer {
        places,
        debug,
        types: Types(entries),
        shapes: Interner::default(),
        info,
        locations,
        ranges,
        function: None,
    };
    writer.unit(entries.first());
    writer.built_in_variables();
    writer.additions();
    let (mut open, methods) = (1, writer.types.methods());
    for (at, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.depth > 0) {
        writer.info += &".byte 0\n".repeat(open - entry.depth.min(open));
        let methods = methods.get(&at).map_or(&[][..], Vec::as_slice);
        let has_children = entry.has_children || !methods.is_empty();
        open = entry.depth + usize::from(has_children);
        writer.entry(entry, has_children)?;
        methods.iter().try_for_each(|&method| writer.declare(method))?;
    }
    writer.info += &".byte 0\n".repeat(open);

    let mut text = String::from(".section .debug_abbrev\n.Labbreviations:\n");
    for (at, (tag, has_children, attributes)) in writer.shapes.items.iter().enumerate() {
        _ = write!(text, ".uleb128 {}, {}, {}", at + 1, tag.0, u8::from(*has_children));
        attributes.iter().for_each(|(name, form)| _ = write!(text, ", {}, {}", name.0, form.0));
        text += ", 0, 0\n";
    }
    let Writer { info, locations, ranges, .. } = writer;
    Ok(format!(
        "{text}.byte 0\n.section .debug_line\n.Llines:\n\
         .section .debug_loc\n{locations}.section .debug_ranges\n{ranges}\
         .section .debug_info\n.Lunit:\n.long .Lunit_end - .Lunit - 4\n.short 4\n.long .Labbreviations\n.byte 8\n\
         {info}.Lunit_end:\n"
    ))
}

fn string(text: &[u8]) -> Written {
    (dw::DW_FORM_string, format!(".asciz {}\n", quoted(text)))
}

fn byte(value: u8) -> Written {
    (dw::DW_FORM_data1, format!(".byte {value}\n"))
}

fn reference(label: &str) -> Written {
    (dw::DW_FORM_ref4, format!(".long .Lentry_{label} - .Lunit\n"))
}

fn address(label: &str) -> Written {
    (dw::DW_FORM_addr, format!(".quad {label}\n"))
}

fn located(expression: &Expression) -> Written {
    (dw::DW_FORM_exprloc, expression.assembly(".uleb128"))
}

impl<'t> Writer<'_, 't> {
    fn add(&mut self, label: &str, tag: DwTag, has_children: bool, attributes: Vec<(DwAt, Written)>) {
        let forms = attributes.iter().map(|(name, (form, _))| (*name, *form)).collect();
        _ = writeln!(self.info, ".Lentry_{label}:\n.uleb128 {}", self.shapes.number((tag, has_children, forms)) + 1);
        attributes.into_iter().for_each(|(_, (_, value))| self.info += &value);
    }

    fn unit(&mut self, original: Option<&Entry>) {
        let mut attributes = vec![
            (dw::DW_AT_language, byte(dw::DW_LANG_C_plus_plus.0 as u8)),
            (dw::DW_AT_stmt_list, (dw::DW_FORM_sec_offset, ".long .Llines\n".into())),
            (dw::DW_AT_low_pc, address(".Ltext")),
            (dw::DW_AT_high_pc, address(".Ltext_end")),
        ];
        for name in [dw::DW_AT_producer, dw::DW_AT_name, dw::DW_AT_comp_dir] {
            match original.and_then(|unit| unit.get(name)) {
                Some(Attribute::String(text)) => attributes.push((name, string(text))),
                _ if name == dw::DW_AT_name => attributes.push((name, string(b"PTX"))),
                _ => {}
            }
        }
        self.add("unit", dw::DW_TAG_compile_unit, true, attributes);
    }

    /// `threadIdx` and the like, which are found through the register that holds the thread.
    fn built_in_variables(&mut self) {
        let named = |name: &str| (dw::DW_AT_name, string(name.as_bytes()));
        for (label, name, encoding) in
            [("axis", "unsigned int", dw::DW_ATE_unsigned), ("int", "int", dw::DW_ATE_signed)]
        {
            let attributes = vec![named(name), (dw::DW_AT_byte_size, byte(4)), (dw::DW_AT_encoding, byte(encoding.0))];
            self.add(label, dw::DW_TAG_base_type, false, attributes);
        }
        self.add("index", dw::DW_TAG_structure_type, true, vec![(dw::DW_AT_byte_size, byte(12))]);
        for (offset, axis) in [(0, "x"), (4, "y"), (8, "z")] {
            let at = (dw::DW_AT_data_member_location, byte(offset));
            self.add(axis, dw::DW_TAG_member, false, vec![named(axis), (dw::DW_AT_type, reference("axis")), at]);
        }
        self.info += ".byte 0\n";
        for (name, offset) in layout::BUILT_IN_VARIABLES {
            let mut location = Expression::default();
            location.push_signed(layout::THREAD_REGISTER, offset);
            let attributes =
                vec![named(name), (dw::DW_AT_type, reference("index")), (dw::DW_AT_location, located(&location))];
            self.add(name, dw::DW_TAG_variable, false, attributes);
        }
        let attributes = vec![named("warpSize"), (dw::DW_AT_type, reference("int")), (dw::DW_AT_const_value, byte(32))];
        self.add("warpSize", dw::DW_TAG_variable, false, attributes);
    }

    fn additions(&mut self) {
        for (_, name) in NUMBERS {
            let (size, encoding) = ((dw::DW_AT_byte_size, byte(2)), (dw::DW_AT_encoding, byte(dw::DW_ATE_float.0)));
            self.add(
                name,
                dw::DW_TAG_base_type,
                false,
                vec![(dw::DW_AT_name, string(name.as_bytes())), size, encoding],
            );
        }
        let (start, end) = ((dw::DW_AT_low_pc, address(".Ltext")), (dw::DW_AT_high_pc, address(".Lfunctions")));
        self.add("exits", dw::DW_TAG_subprogram, false, vec![(dw::DW_AT_name, string(b"cubreak_exits")), start, end]);
    }

    /// Declares a function as a member of the class that is being written, so that the debugger can call it.
    fn declare(&mut self, function: usize) -> Result<()> {
        const KEPT: [DwAt; 4] = [dw::DW_AT_name, dw::DW_AT_type, dw::DW_AT_MIPS_linkage_name, dw::DW_AT_linkage_name];
        let entries = self.types.0;
        let all: Vec<_> = [function].into_iter().chain(self.types.parameters(function)).collect();
        for (position, entry) in all.into_iter().map(|at| &entries[at]).enumerate() {
            let mut attributes = Vec::new();
            for &(name, value) in entry.attributes.iter().filter(|(name, _)| KEPT.contains(name)) {
                attributes.extend(self.attribute(entry, name, value)?.map(|written| (name, written)));
            }
            let flag = [dw::DW_AT_declaration, dw::DW_AT_artificial].get(position).copied();
            attributes.extend(flag.map(|flag| (flag, (dw::DW_FORM_flag_present, String::new()))));
            self.add(&format!("declared_{}", entry.offset), entry.tag, position == 0, attributes);
        }
        self.info += ".byte 0\n";
        Ok(())
    }

    fn entry(&mut self, entry: &Entry<'_, 't>, has_children: bool) -> Result<()> {
        self.function.take_if(|(.., depth)| *depth >= entry.depth);
        if let Some(function) = entry.function_start().and_then(self.places.function_at) {
            self.function = Some((function, Frame::of(&self.places.program.functions[function]), entry.depth));
        }
        let mut attributes = Vec::new();
        for &(name, value) in &entry.attributes {
            attributes.extend(self.attribute(entry, name, value)?.map(|written| (name, written)));
        }
        self.add(&entry.offset.to_string(), entry.tag, has_children, attributes);
        Ok(())
    }

    fn is_kernel(&self, entry: &Entry) -> bool {
        let function = entry.function_start().and_then(self.places.function_at);
        function.is_some_and(|function| self.places.program.functions[function].is_kernel)
    }

    /// `None` for one that is dropped.
    fn attribute(&mut self, entry: &Entry, name: DwAt, value: Attribute<'_, 't>) -> Result<Option<Written>> {
        let list = |kind: char| format!(".L{kind}{}", entry.offset);
        Ok(Some(match (name, value) {
            // Memory is flat here, and the entries change their sizes.
            (dw::DW_AT_address_class | dw::DW_AT_sibling, _) => return Ok(None),
            (dw::DW_AT_frame_base, _) => {
                let mut base = Expression::default();
                base.push_signed(layout::FRAME_REGISTER, 0);
                located(&base)
            }
            (dw::DW_AT_decl_file | dw::DW_AT_call_file, _) => {
                let file = value.number().and_then(|number| self.places.scope.files.get(&(number as u32)));
                (dw::DW_FORM_udata, format!(".uleb128 {}\n", file.map_or(0, |file| file.0 + 1)))
            }
            (dw::DW_AT_location, Attribute::Block(location)) => located(&self.location(location)?.unwrap_or_default()),
            (dw::DW_AT_location, Attribute::Label(start)) => {
                let mut reader = self.debug.locations.reader(self.debug.locations.offset_of(start)?);
                let mut text = format!("{}:\n", list('l'));
                while let Some(range) = self.range(&mut reader)? {
                    let length = reader.number(2)?;
                    if let Some((range, location)) = range.zip(self.location(reader.split(length)?)?) {
                        text += &(range + &location.assembly(".short"));
                    }
                }
                self.locations += &(text + ".quad 0, 0\n");
                (dw::DW_FORM_sec_offset, format!(".long {}\n", list('l')))
            }
            (dw::DW_AT_ranges, Attribute::Label(start)) => {
                let mut reader = self.debug.ranges.reader(self.debug.ranges.offset_of(start)?);
                _ = writeln!(self.ranges, "{}:", list('r'));
                while let Some(range) = self.range(&mut reader)? {
                    self.ranges += &range.unwrap_or_default();
                }
                self.ranges += ".quad 0, 0\n";
                (dw::DW_FORM_sec_offset, format!(".long {}\n", list('r')))
            }
            (_, Attribute::Label(label)) => return Ok((self.places.label)(label).as_deref().map(address)),
            (dw::DW_AT_data_member_location | dw::DW_AT_vtable_elem_location, Attribute::Block(block)) => {
                located(&Expression { bytes: block.rest().into(), addresses: Vec::new() })
            }
            (_, Attribute::Block(block)) => {
                (dw::DW_FORM_block, format!(".uleb128 {}\n.ascii {}\n", block.rest().len(), quoted(block.rest())))
            }
            (dw::DW_AT_MIPS_linkage_name | dw::DW_AT_linkage_name, Attribute::String(text))
                if self.is_kernel(entry) =>
            {
                string(name_apart_from_stub(&String::from_utf8_lossy(text)).as_bytes())
            }
            (_, Attribute::String(text)) => string(text),
            (_, Attribute::Reference(offset)) => {
                let number = self.types.at_offset(offset).and_then(|at| self.types.as_number(at));
                reference(&number.map_or_else(|| offset.to_string(), Into::into))
            }
            (_, Attribute::Encoded(form, bytes)) => (form, format!(".ascii {}\n", quoted(bytes))),
            (_, Attribute::Number(form, number)) => {
                let directive = match form {
                    dw::DW_FORM_data1 | dw::DW_FORM_flag => "byte",
                    dw::DW_FORM_data2 => "short",
                    dw::DW_FORM_data4 | dw::DW_FORM_sec_offset => "long",
                    _ => "quad",
                };
                (form, format!(".{directive} {number}\n"))
            }
        }))
    }

    /// The next range of a list, or `None` at its end. It is empty if the code lacks one of its labels.
    fn range(&self, reader: &mut Reader) -> Result<Option<Option<String>>> {
        let (Word::Name(start), Word::Name(end)) = (reader.word(8)?, reader.word(8)?) else { return Ok(None) };
        let labels = (self.places.label)(start).zip((self.places.label)(end));
        Ok(Some(labels.map(|(start, end)| format!(".quad {start} - .Ltext, {end} - .Ltext\n"))))
    }

    /// `None` if it is nowhere, or uses an operation that is not known here. gdb then says "optimized out".
    fn location(&self, mut reader: Reader) -> Result<Option<Expression>> {
        let mut expression = Expression::default();
        while !reader.is_empty() {
            let operation = DwOp(reader.number(1)? as u8);
            let is_found = match operation {
                // The number of a register is its name.
                dw::DW_OP_regx | dw::DW_OP_bregx => {
                    let name = reader.unsigned()?.to_be_bytes();
                    let is_found =
                        self.push_address(String::from_utf8_lossy(&name).trim_start_matches('\0'), &mut expression);
                    if operation == dw::DW_OP_bregx {
                        expression.bytes.extend([dw::DW_OP_deref.0, dw::DW_OP_consts.0].iter().chain(reader.leb()?));
                        expression.push(dw::DW_OP_plus);
                    }
                    is_found
                }
                dw::DW_OP_addr => {
                    matches!(reader.word(8)?, Word::Name(name) if self.push_address(name, &mut expression))
                }
                dw::DW_OP_plus_uconst | dw::DW_OP_constu | dw::DW_OP_consts | dw::DW_OP_piece => {
                    expression.bytes.extend([operation.0].iter().chain(reader.leb()?));
                    true
                }
                _ => {
                    expression.push(operation);
                    let is_literal = (dw::DW_OP_lit0..=dw::DW_OP_lit31).contains(&operation);
                    is_literal
                        || [dw::DW_OP_deref, dw::DW_OP_plus, dw::DW_OP_minus, dw::DW_OP_stack_value]
                            .contains(&operation)
                }
            };
            if !is_found {
                return Ok(None);
            }
        }
        Ok(Some(expression))
    }

    /// Says whether the name is known.
    fn push_address(&self, name: &str, expression: &mut Expression) -> bool {
        let Places { program, scope, .. } = self.places;
        let function = self.function.as_ref().map(|(function, frame, _)| (&program.functions[*function], frame));
        let own = function.and_then(|(function, _)| function.names.get(name));
        // A kernel's shared variable may be described outside the kernel.
        let shared = || program.shared.iter().position(|shared| shared.name == name).map(Named::Shared);
        let mut push_shared = |offset: u64| {
            expression.push(dw::DW_OP_const8u);
            expression.bytes.extend((layout::FIRST_SHARED_WINDOW + offset).to_le_bytes());
        };
        match (own.or(scope.names.get(name)).copied().or_else(shared), function) {
            (Some(Named::Shared(shared)), _) => push_shared(program.shared[shared].offset),
            (Some(Named::DynamicShared), _) => push_shared(program.dynamic_shared),
            (Some(Named::Symbol(symbol)), _) => {
                expression.push(dw::DW_OP_addr);
                let entry = format!("cubreak_addresses + {}", 8 * layout::symbol_index(program, symbol));
                expression.addresses.push((expression.bytes.len(), entry));
                expression.bytes.extend([0; 8]);
                expression.push(dw::DW_OP_deref);
            }
            (Some(Named::Register(register)), Some((_, frame))) => {
                expression.push_signed(dw::DW_OP_fbreg, frame.register(register));
            }
            (Some(Named::Slot(slot)), Some((function, frame))) => match function.slots[slot].local {
                Some(offset) => {
                    expression.push_signed(dw::DW_OP_fbreg, Frame::LOCAL);
                    expression.push(dw::DW_OP_deref);
                    expression.add(offset as i64);
                }
                None => expression.push_signed(dw::DW_OP_fbreg, frame.slots[slot]),
            },
            _ => return false,
        }
        true
    }
}
