//! What would corrupt memory, or change a number, is an error.

use std::collections::HashMap;
use std::time::Instant;

use hlift::{Bytes, Engine, ErrorKind, HaxeType, Object, ToHaxe, Value, Writer};

use super::kind;
use super::world::{Build, both, builder, call, message, module, start};
use crate::Result;

tests![
    an_array_of_the_wrong_class_throws,
    other_generic_types_are_checked_too,
    a_careless_cast_passes_until_the_host_gives_an_object,
    the_librarys_internals_cannot_be_written,
    nor_can_they_through_reflection,
    nor_can_bytes_be_given_a_false_length,
    nor_can_its_classes_be_made_from_fields,
    its_other_fields_can_be_written,
    its_unchecked_functions_cannot_be_called,
    its_trusting_methods_are_checked,
    the_first_call_initialises,
    initialising_is_repeated_if_it_never_got_going,
    a_number_that_does_not_fit_is_refused,
    so_is_one_inside_an_array_or_a_structure,
    a_number_that_fits_converts,
    errors_say_where,
    advice_is_given_where_it_applies,
];

fn an_array_of_the_wrong_class_throws(engine: &Engine) -> Result {
    for game in both(engine)? {
        let letters = game.function::<(Vec<Object>,), i32>("World.letters")?;
        let heroes = vec![game.construct("Hero", ("Ann",))?; 2000];
        assert_eq!(letters.call(&game, (heroes,))?, 6000);
        assert_eq!(message(letters.call(&game, (vec![game.construct("Rock", ())?],))), "Can't cast Rock to Unit");
    }
    Ok(())
}

fn other_generic_types_are_checked_too(engine: &Engine) -> Result {
    let game = start(engine)?;
    let (rock, holder) = (game.construct("Rock", ())?, game.construct("Box", ())?);
    holder.set(&game, "content", &rock)?;
    assert_eq!(kind(call::<_, i32>(&game, "boxedLetters", (&holder,))), ErrorKind::Exception);
    assert_eq!(kind(call::<_, i32>(&game, "mappedLetters", (HashMap::from([("a", &rock)]),))), ErrorKind::Exception);
    let (fresh, number) = (start(engine)?, HashMap::from([("a", 1.5)]));
    assert_eq!(kind(call::<_, i32>(&fresh, "mappedLetters", (number,))), ErrorKind::Exception);
    Ok(())
}

fn a_careless_cast_passes_until_the_host_gives_an_object(engine: &Engine) -> Result {
    let game = start(engine)?;
    assert_eq!(call::<_, i32>(&game, "total", (vec![1, 2],))?, 3);
    assert_eq!(call::<_, i32>(&game, "carelessCast", ())?, 3);
    call::<_, ()>(&game, "keep", (game.new_structure()?,))?;
    assert_eq!(kind(call::<_, i32>(&game, "carelessCast", ())), ErrorKind::Exception);
    Ok(())
}

fn the_librarys_internals_cannot_be_written(engine: &Engine) -> Result {
    let game = start(engine)?;
    let (text, bytes) = (game.new_object("abc")?, game.new_object(Bytes(vec![1]))?);
    let (numbers, names) = (game.new_object(vec![1])?, game.new_object(vec!["a"])?);
    let buffer = game.construct("StringBuf", ())?;
    let lengths = [(&text, "length"), (&bytes, "length"), (&numbers, "length"), (&numbers, "size"), (&buffer, "pos")];
    for (object, field) in lengths.into_iter().chain([(&names, "length")]) {
        assert_eq!(kind(object.set(&game, field, 1 << 30)), ErrorKind::Type, "{field}");
    }
    for (object, field) in [(&text, "bytes"), (&bytes, "b"), (&game.class_object("Unit")?, "__type__")] {
        assert_eq!(kind(object.set(&game, field, Value::Null)), ErrorKind::Type, "{field}");
    }
    assert_eq!(kind(game.field::<i32>("hl.types.ArrayBase.length")?.set(&game, &names, 1 << 30)), ErrorKind::Type);
    assert_eq!((text.to::<String>(&game)?, names.len(&game)?), ("abc".into(), 1));
    Ok(())
}

fn nor_can_they_through_reflection(engine: &Engine) -> Result {
    let game = start(engine)?;
    assert_eq!(message(call::<_, ()>(&game, "reflect", ("abc", "length", 1 << 30))), "Can't write a field of String");
    call::<_, ()>(&game, "reflect", (game.construct("Rock", ())?, "weight", 2))?;
    Ok(())
}

fn nor_can_bytes_be_given_a_false_length(engine: &Engine) -> Result {
    let game = start(engine)?;
    let create = |class, args: Vec<Value>| call::<_, Object>(&game, "create", (game.class_object(class)?, args));
    let forged = create("haxe.io.Bytes", vec![Value::Null, Value::Int(1 << 30)]);
    assert_eq!(message(forged), "Can't create an instance of haxe.io.Bytes");
    assert_eq!(create("StringBuf", Vec::new())?.call::<_, String>(&game, "toString", ())?, "");
    Ok(())
}

fn nor_can_its_classes_be_made_from_fields(engine: &Engine) -> Result {
    struct Forged;
    impl HaxeType for Forged {
        const HAXE_NAME: &str = "String";
    }
    impl ToHaxe for Forged {
        fn to_haxe(&self, out: &Writer) -> hlift::Result<()> {
            out.field("length", 1 << 30)
        }
    }
    assert_eq!(message(start(engine)?.new_object(Forged)), "String cannot be made from its fields");
    Ok(())
}

fn its_other_fields_can_be_written(engine: &Engine) -> Result {
    let game = start(engine)?;
    let timer = game.construct("haxe.Timer", (1_000_000,))?;
    timer.set(&game, "run", game.closure(|_, ()| Err::<(), _>(hlift::Error::new("rebound")))?)?;
    assert_eq!(message(timer.call::<_, ()>(&game, "run", ())), "rebound");
    Ok(())
}

fn its_unchecked_functions_cannot_be_called(engine: &Engine) -> Result {
    let game = start(engine)?;
    let refusals = [
        game.construct("haxe.io.Bytes", (Bytes(vec![1]), 1 << 30)).map(drop),
        game.function::<(Bytes, i32), Object>("String.__alloc__").map(drop),
        game.class_object("String")?.call(&game, "fromUCS2", (Bytes(vec![1]),)),
        game.new_object(vec![1])?.call(&game, "__expand", (i32::MAX,)),
    ];
    for refusal in refusals.map(message) {
        assert!(refusal.ends_with("uses memory without checks, so only Haxe code can call it"), "{refusal}");
    }
    Ok(())
}

fn its_trusting_methods_are_checked(engine: &Engine) -> Result {
    let game = start(engine)?;
    let names = game.new_object(vec!["a", "b"])?;
    assert_eq!(kind(names.call::<_, ()>(&game, "resize", (-1,))), ErrorKind::Type);
    names.call::<_, ()>(&game, "resize", (1,))?;
    let iterator: Object = names.call(&game, "iterator", ())?;
    assert_eq!(iterator.call::<_, String>(&game, "next", ())?, "a");
    assert_eq!(kind(iterator.call::<_, String>(&game, "next", ())), ErrorKind::Type);
    assert_eq!(kind(iterator.set(&game, "current", -100)), ErrorKind::Type);
    Ok(())
}

fn the_first_call_initialises(engine: &Engine) -> Result {
    let game = builder(engine).link(&module(Build::First)?)?;
    game.construct("Unit", ("Ann",))?;
    game.initialise()?;
    assert_eq!(game.get_static::<i32>("Unit.count")?, 1);
    Ok(())
}

fn initialising_is_repeated_if_it_never_got_going(engine: &Engine) -> Result {
    let game = builder(engine).link(&module(Build::First)?)?;
    game.set_deadline(Some(Instant::now()))?;
    assert_eq!(kind(game.initialise()), ErrorKind::DeadlinePassed);
    game.set_deadline(None)?;
    assert_eq!(call::<_, i32>(&game, "carelessCast", ())?, 3);
    Ok(())
}

fn a_number_that_does_not_fit_is_refused(engine: &Engine) -> Result {
    let game = start(engine)?;
    let unit = game.construct("Unit", ("Ann",))?;
    let refusals = [
        unit.set(&game, "health", 1.5),
        unit.set(&game, "health", f64::NAN),
        unit.set(&game, "health", (1_i64 << 32) + 7),
        unit.set(&game, "health", u32::MAX),
        call(&game, "same", (u32::MAX,)),
        call(&game, "next", (u64::MAX,)),
        call(&game, "single", (1e300,)),
        call(&game, "single", (Value::Int((1 << 24) + 1),)),
        call::<_, i32>(&game, "same", (0.5,)).map(drop),
        call::<_, u8>(&game, "int", (256,)).map(drop),
        call::<_, usize>(&game, "int", (-1,)).map(drop),
    ];
    for refusal in refusals.map(message) {
        assert!(refusal.contains("does not fit in"), "{refusal}");
    }
    assert_eq!(unit.get::<i32>(&game, "health")?, 100);
    Ok(())
}

fn so_is_one_inside_an_array_or_a_structure(engine: &Engine) -> Result {
    let game = start(engine)?;
    let (numbers, size) = (game.new_object(vec![Value::Float(1.5)])?, game.new_structure()?);
    size.set(&game, "width", 1.5)?;
    assert_eq!(kind(call::<_, i32>(&game, "total", (numbers,))), ErrorKind::Type);
    assert_eq!(kind(call::<_, i32>(&game, "area", (size,))), ErrorKind::Type);
    Ok(())
}

fn a_number_that_fits_converts(engine: &Engine) -> Result {
    let game = start(engine)?;
    assert_eq!(call::<_, i32>(&game, "int", (Value::Float(-7.0),))?, -7);
    assert_eq!(call::<_, u8>(&game, "int", (255_usize,))?, 255);
    assert_eq!(call::<_, u64>(&game, "next", (u32::MAX,))?, 1 << 32);
    assert_eq!(call::<_, f32>(&game, "single", (0.1,))?, 0.1);
    assert_eq!(call::<_, i16>(&game, "total", ([1_u8, 2],))?, 3);
    Ok(())
}

fn errors_say_where(engine: &Engine) -> Result {
    let game = start(engine)?;
    let wrong = call::<_, i32>(&game, "total", (vec![Value::Int(1), Value::Float(1.5)],));
    assert_eq!(message(wrong), "World.total: argument 1: element 1: 1.5 does not fit in i32");
    assert_eq!(message(call::<_, ()>(&game, "score", (-1,))), "engine@score: argument 1: -1 does not fit in u32");
    let forgetful = hlift::Instance::new(engine, &module(Build::First)?);
    assert!(message(forgetful).starts_with("the host has no function engine@"));
    Ok(())
}

fn advice_is_given_where_it_applies(engine: &Engine) -> Result {
    let game = start(engine)?;
    let missing = |name| message(game.function::<(), ()>(name));
    assert!(missing("Absent.f").contains("imports") && !missing("Absent.f").contains("@:keep"));
    assert!(missing("World.absent").contains("@:keep"));
    assert!(missing("haxe.io.Bytes.ofHex").contains("--macro keep('haxe.io.Bytes')"));
    Ok(())
}
