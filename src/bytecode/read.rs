//! Reads a `.hl` file.

use std::sync::Arc;

use super::code::{self, Code};
use super::cursor::{Cursor, Encoded, Truncated};
use super::error::ensure_intact;
use super::limits::{FILE_SIZE, MEMBERS, OPCODES, REGISTERS, TABLE};
use super::pool::{Blocks, Strings};
use super::{
    Binding, Constant, Constructor, EnumDef, Field, FunDef, Function, GlobalId, LoadError, MAGIC, Module,
    NEWEST_VERSION, Native, OLDEST_VERSION, ObjDef, Proto, TypeDef, TypeId, TypeKind, debug,
};

impl Module {
    /// Reads and checks everything but the functions' opcodes, which are for `verify_function`.
    pub(crate) fn read(file: Vec<u8>) -> Result<Module, LoadError> {
        FILE_SIZE.check(file.len())?;
        let file = Arc::new(file);
        let cursor = &mut Cursor::new(&file);
        let version = read_version(cursor)?;
        let has_debug = cursor.index()? & 1 != 0;
        let ints = cursor.count(&TABLE)?;
        let floats = cursor.count(&TABLE)?;
        let strings = cursor.count(&TABLE)?;
        let blocks = if version >= 5 { cursor.count(&TABLE)? } else { 0 };
        let types = cursor.count(&TABLE)?;
        let globals = cursor.count(&TABLE)?;
        let natives = cursor.count(&TABLE)?;
        let functions = cursor.count(&TABLE)?;
        let constants = cursor.count(&TABLE)?;

        let mut module = Module { version, entry: cursor.index()?.into(), ..Module::default() };
        module.ints = cursor.list(ints, |cursor| cursor.array().map(i32::from_le_bytes))?;
        module.floats = cursor.list(floats, |cursor| cursor.array().map(f64::from_le_bytes))?;
        module.strings = read_strings(cursor, strings)?;
        if version >= 5 {
            module.bytes = read_blocks(cursor, blocks)?;
        }
        if has_debug {
            let files = cursor.count(&TABLE)?;
            module.debug_files = Some(read_strings(cursor, files)?);
        }
        module.types = cursor.list(types, read_type)?;
        module.globals = cursor.indices(globals)?.into();
        module.assigned_globals = vec![false; globals];
        module.natives = cursor.list(natives, read_native)?;
        module.functions = cursor.list(functions, |cursor| read_function(cursor, &file, &mut module))?;
        module.constants = cursor.list(constants, read_constant)?;
        module.validate()?;
        Ok(module)
    }
}

fn read_version(cursor: &mut Cursor<'_>) -> Result<u8, LoadError> {
    if cursor.rest().is_empty() {
        return Err(LoadError::Empty);
    }
    for &expected in MAGIC {
        if cursor.byte()? != expected {
            return Err(LoadError::Foreign);
        }
    }
    match cursor.byte()? {
        version @ OLDEST_VERSION..=NEWEST_VERSION => Ok(version),
        version => Err(LoadError::Version(version)),
    }
}

fn read_sized(cursor: &mut Cursor<'_>) -> Result<Vec<u8>, Truncated> {
    let size = u32::from_le_bytes(cursor.array()?);
    Ok(cursor.bytes(size as usize)?.to_vec())
}

fn read_strings(cursor: &mut Cursor<'_>, count: usize) -> Result<Strings, LoadError> {
    let data = read_sized(cursor)?;
    let mut start = 0u32;
    let ends = cursor.list(count, |cursor| {
        let end = start.saturating_add(cursor.index()?);
        ensure_intact!(data.get(end as usize) == Some(&0), "a string does not end where it should");
        start = end + 1;
        Ok(end)
    })?;
    Ok(Strings { data, ends })
}

fn read_blocks(cursor: &mut Cursor<'_>, count: usize) -> Result<Blocks, LoadError> {
    let data = read_sized(cursor)?;
    let starts = cursor.list(count, Cursor::index)?;
    let inside = starts.last().is_none_or(|&last| last as usize <= data.len());
    ensure_intact!(inside && starts.is_sorted(), "a block of bytes is out of place");
    Ok(Blocks { data, starts })
}

fn read_type(cursor: &mut Cursor<'_>) -> Result<TypeDef, LoadError> {
    let number = usize::from(cursor.byte()?);
    ensure_intact!(number < TypeKind::ALL.len(), "unknown kind of type {number}");
    Ok(match TypeKind::ALL[number] {
        TypeKind::Fun => TypeDef::Fun(read_signature(cursor)?),
        TypeKind::Method => TypeDef::Method(read_signature(cursor)?),
        TypeKind::Obj => TypeDef::Obj(read_obj(cursor)?.into()),
        TypeKind::Struct => TypeDef::Struct(read_obj(cursor)?.into()),
        TypeKind::Virtual => {
            let fields = cursor.count(&MEMBERS)?;
            TypeDef::Virtual(cursor.list(fields, read_field)?.into())
        }
        TypeKind::Abstract => TypeDef::Abstract(cursor.index()?.into()),
        TypeKind::Enum => TypeDef::Enum(read_enum(cursor)?.into()),
        TypeKind::Ref => TypeDef::Ref(cursor.index()?.into()),
        TypeKind::Null => TypeDef::Null(cursor.index()?.into()),
        TypeKind::Packed => TypeDef::Packed(cursor.index()?.into()),
        kind => TypeDef::Basic(kind),
    })
}

fn read_signature(cursor: &mut Cursor<'_>) -> Result<FunDef, Truncated> {
    let args = cursor.byte()?;
    Ok(FunDef { args: cursor.indices(args.into())?, ret: cursor.index()?.into() })
}

fn read_obj(cursor: &mut Cursor<'_>) -> Result<ObjDef, LoadError> {
    let name = cursor.index()?.into();
    let parent = cursor.optional_index()?.map(TypeId);
    let global = read_optional_global(cursor)?;
    let fields = cursor.count(&MEMBERS)?;
    let protos = cursor.count(&MEMBERS)?;
    let bindings = cursor.count(&MEMBERS)?;
    Ok(ObjDef {
        name,
        parent,
        global,
        first_field: 0,
        fields: cursor.list(fields, read_field)?.into(),
        protos: cursor.list(protos, read_proto)?.into(),
        bindings: cursor.list(bindings, read_binding)?.into(),
    })
}

fn read_optional_global(cursor: &mut Cursor<'_>) -> Result<Option<GlobalId>, Truncated> {
    Ok(cursor.index()?.checked_sub(1).map(GlobalId))
}

fn read_field(cursor: &mut Cursor<'_>) -> Result<Field, Truncated> {
    Ok(Field { name: cursor.index()?.into(), ty: cursor.index()?.into() })
}

fn read_proto(cursor: &mut Cursor<'_>) -> Result<Proto, Truncated> {
    Ok(Proto { name: cursor.index()?.into(), function: cursor.index()?.into(), slot: cursor.optional_index()? })
}

fn read_binding(cursor: &mut Cursor<'_>) -> Result<Binding, Truncated> {
    Ok(Binding { field: cursor.index()?, function: cursor.index()?.into() })
}

fn read_enum(cursor: &mut Cursor<'_>) -> Result<EnumDef, LoadError> {
    let name = cursor.index()?.into();
    let global = read_optional_global(cursor)?;
    let constructors = cursor.count(&MEMBERS)?;
    Ok(EnumDef { name, global, constructors: cursor.list(constructors, read_constructor)?.into() })
}

fn read_constructor(cursor: &mut Cursor<'_>) -> Result<Constructor, LoadError> {
    let name = cursor.index()?.into();
    let params = cursor.count(&MEMBERS)?;
    Ok(Constructor { name, params: cursor.indices(params)? })
}

fn read_native(cursor: &mut Cursor<'_>) -> Result<Native, Truncated> {
    Ok(Native {
        library: cursor.index()?.into(),
        name: cursor.index()?.into(),
        ty: cursor.index()?.into(),
        id: cursor.index()?.into(),
    })
}

fn read_function(cursor: &mut Cursor<'_>, file: &Arc<Vec<u8>>, module: &mut Module) -> Result<Function, LoadError> {
    let ty = cursor.index()?.into();
    let id = cursor.index()?.into();
    let regs = cursor.count(&REGISTERS)?;
    let ops = cursor.count(&OPCODES)?;
    let regs = cursor.indices(regs)?;

    let ops_start = cursor.position;
    code::skip(cursor, ops, |global| {
        if let Some(assigned) = module.assigned_globals.get_mut(global as usize) {
            *assigned = true;
        }
    })?;
    let debug_start = cursor.position;
    if let Some(files) = &module.debug_files {
        debug::skip(cursor, ops, files.len(), module.version)?;
    }
    let ops = Code::new(Encoded::new(file, ops_start..debug_start), ops);
    Ok(Function { id, ty, regs, ops, debug: Encoded::new(file, debug_start..cursor.position) })
}

fn read_constant(cursor: &mut Cursor<'_>) -> Result<Constant, LoadError> {
    let global = cursor.index()?.into();
    let fields = cursor.count(&MEMBERS)?;
    Ok(Constant { global, fields: cursor.indices(fields)? })
}
