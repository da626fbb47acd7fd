//! Loads, stores, atomics and fences. Every address is a host address, except an offset into shared memory.

use std::slice;

use super::{
    super::ir::{Access, Place},
    Likely, Lowered, Lowering, Modifiers, Operand, Operation, Space, U32, U64, UNSUPPORTED, Value, forms,
};

const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];
/// These say only what to keep in a GPU's caches.
const CACHE_HINTS: [&str; 20] = [
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "nc",
    "L1",
    "L2",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::evict_normal",
    "L2::evict_last",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

impl<'t> Lowering<'t, '_> {
    pub(super) fn transfer(&mut self, is_store: bool, modifiers: &mut Modifiers, operands: &[Operand<'t>]) -> Lowered {
        let (address, data) = match operands {
            [address, data] if is_store => (address, data),
            [data, address] => (address, data),
            _ => return Err(UNSUPPORTED),
        };
        let data = if let Operand::Vector(parts) = data { parts } else { slice::from_ref(data) };
        let of = modifiers.take_type().ok_or(UNSUPPORTED)?;
        if data.len() != 1 && !(matches!(data.len(), 2 | 4) && modifiers.take(&format!("v{}", data.len()))) {
            return Err(UNSUPPORTED);
        }
        while modifiers.take_any(&CACHE_HINTS).is_some() {}
        modifiers.take_any(&SCOPES);
        let order = modifiers.take_any(&["weak", "volatile", "relaxed", "acquire", "release"]).unwrap_or("weak");
        let access = match (order, is_store) {
            ("weak", false) => Access::Read,
            ("weak", true) => Access::Write,
            ("volatile", false) => Access::VolatileRead,
            ("volatile", true) => Access::VolatileWrite,
            (_, false) => Access::AtomicRead,
            (_, true) => Access::AtomicWrite,
        };
        if order == "release" {
            self.fence();
        }

        let stored = if is_store { self.values(data, of)? } else { Vec::new() };
        let (space, size) = (modifiers.take_with(Space::named), of.bytes() * data.len() as u32);
        let start = match stored[..] {
            [_, _, ..] if of.bits() < 64 => {
                Some(self.packed(&stored[..stored.len().min(8 / of.bytes() as usize)], of.bits()))
            }
            _ => stored.first().copied(),
        };
        let place = self.checked(address, space, size, access, start)?;
        for (at, part) in data.iter().enumerate() {
            let distance = at as u64 * u64::from(of.bytes());
            let place = match place {
                Place::Slot(slot, offset) => Place::Slot(slot, offset + distance),
                Place::Pointer(pointer, _) => Place::Pointer(pointer, distance),
            };
            let operation = match stored.get(at) {
                Some(&from) => Operation::Store { to: place, from, of },
                None => Operation::Load { to: self.destination(part)?, from: place, of },
            };
            self.push(operation);
        }
        Ok(())
    }

    /// One thread runs at a time, so an atomic operation is a load and a store.
    pub(super) fn atomic(&mut self, gives_old: bool, modifiers: &mut Modifiers, operands: &[Operand<'t>]) -> Lowered {
        let (to, operands) = operands.split_at_checked(usize::from(gives_old)).ok_or(UNSUPPORTED)?;
        let (address, operands) = operands.split_first().ok_or(UNSUPPORTED)?;
        let of = modifiers.take_type().ok_or(UNSUPPORTED)?;
        let form = forms::atomic(modifiers, of).filter(|form| form.inputs.len() == operands.len() + 1);
        modifiers.take_any(&SCOPES);
        if let Some("release" | "acq_rel") = modifiers.take_any(&["relaxed", "acquire", "release", "acq_rel"]) {
            self.fence();
        }
        let operands = self.values(operands, of)?;
        let place = self.checked(address, modifiers.take_with(Space::named), of.bytes(), Access::AtomicUpdate, None)?;
        let Place::Pointer(pointer, _) = place else { return Err(UNSUPPORTED) };

        let old = self.new_register(U64);
        self.push(Operation::Load { to: old, from: place, of });
        let inputs = [Value::Register(old)].into_iter().chain(operands).chain([pointer]).collect();
        let new = self.computed(form.ok_or(UNSUPPORTED)?.result, inputs);
        self.push(Operation::Store { to: place, from: new, of });
        if let [to] = to {
            let to = self.destination(to)?;
            self.copy(to, Value::Register(old));
        }
        Ok(())
    }

    /// Where an access goes, with a check unless it is seen to lie within a slot.
    fn checked(
        &mut self,
        address: &Operand<'t>,
        space: Option<Space>,
        size: u32,
        access: Access,
        stored: Option<Value>,
    ) -> Lowered<Place> {
        let &Operand::Address(base, offset) = address else { return Err(UNSUPPORTED) };
        let is_shared = space == Some(Space::Shared);
        let address = match base {
            Some(name) => self.named_value(name, offset, if is_shared { U32 } else { U64 })?,
            None => Value::Constant(offset as u64),
        };
        if let Value::Slot(slot, offset @ 0..) = address
            && offset as u64 + u64::from(size) <= self.function.slots[slot].size
            && access != Access::AtomicUpdate
        {
            return Ok(Place::Slot(slot, offset as u64));
        }
        let likely = match (space, address) {
            (Some(Space::Shared), _) => Likely::Shared,
            (Some(Space::Global | Space::Constant), _) => Likely::Global,
            (_, Value::Register(register)) => self.likely.get(&register).copied().unwrap_or(Likely::Unknown),
            _ => Likely::Unknown,
        };
        // A copy, since a vector may be loaded into the register that held its address.
        let pointer = self.new_register(U64);
        match is_shared {
            true => {
                let offset = self.computed("(u32)a", vec![address]);
                self.offset(pointer, Value::SharedWindow, offset);
            }
            false => self.copy(pointer, address),
        }
        let (address, stored) = (Value::Register(pointer), stored.unwrap_or(Value::Constant(0)));
        self.push(Operation::Check { address, size, access, likely, stored });
        Ok(Place::Pointer(address, 0))
    }

    pub(super) fn inherit_likely(&mut self, to: usize, sources: &[Value]) {
        let of_source = |source: &Value| match source {
            Value::Register(register) => self.likely.get(register).copied(),
            _ => None,
        };
        self.likely.extend(sources.iter().find_map(of_source).map(|likely| (to, likely)));
    }

    pub(super) fn address_space(&mut self, name: &str, modifiers: &mut Modifiers, operands: &[Operand<'t>]) -> Lowered {
        let [to, from] = operands else { return Err(UNSUPPORTED) };
        let space = modifiers.take_with(Space::named).ok_or(UNSUPPORTED)?;
        if name == "cvta" && !modifiers.take("u64") {
            return Err(UNSUPPORTED);
        }
        if self.depot.is_some() && operands == [Operand::Name("%SP", 0), Operand::Name("%SPL", 0)] {
            return Ok(());
        }
        let (to, from) = (self.destination(to)?, self.value(from, U64)?);
        let expression = match (name, space) {
            ("cvta", Space::Shared) if modifiers.take("to") => "a - self->shared",
            ("cvta", Space::Shared) => {
                self.likely.insert(to, Likely::Shared);
                self.offset(to, Value::SharedWindow, from);
                return Ok(());
            }
            ("cvta", _) => {
                modifiers.take("to");
                self.copy(to, from);
                return Ok(());
            }
            (_, Space::Shared) => "is_shared(a)",
            (_, Space::Local) => "is_local(a)",
            (_, Space::Global) => "!is_shared(a) && !is_local(a) && !cubreak_is_constant(self, a)",
            (_, Space::Constant) => "cubreak_is_constant(self, a)",
            _ => return Err(UNSUPPORTED),
        };
        self.compute(to, expression, vec![from]);
        Ok(())
    }

    /// Every write is seen at once by every thread, so a fence matters only to the race check.
    pub(super) fn ordering(&mut self, name: &str, modifiers: &mut Modifiers) -> Lowered {
        if name.starts_with("prefetch") {
            modifiers.take_with(Space::named);
            return modifiers.take_any(&CACHE_HINTS).map(drop).ok_or(UNSUPPORTED);
        }
        modifiers.take_any(&["sc", "acq_rel", "acquire", "release"]);
        modifiers.take_any(&SCOPES).or_else(|| modifiers.take_any(&["gl"])).ok_or(UNSUPPORTED)?;
        self.fence();
        Ok(())
    }

    fn fence(&mut self) {
        self.call_runtime("cubreak_fence(self)", Vec::new());
    }
}
