private typedef Semaphore = hl.Abstract<"hl_semaphore">;
private typedef Condition = hl.Abstract<"hl_condition">;
private typedef Int64Map = hl.Abstract<"hl_int64_map">;

/** Declared here, so that compilers whose library lacks them can build the test. **/
@:hlNative("std")
private extern class Native {
	static function semaphore_alloc(permits:Int):Semaphore;
	static function semaphore_acquire(semaphore:Semaphore):Void;
	static function semaphore_try_acquire(semaphore:Semaphore, timeout:Null<Float>):Bool;
	static function semaphore_release(semaphore:Semaphore):Void;
	static function condition_alloc():Condition;
	static function condition_acquire(condition:Condition):Void;
	static function condition_release(condition:Condition):Void;
	static function condition_wait(condition:Condition):Void;
	static function condition_timed_wait(condition:Condition, timeout:Float):Bool;
	static function condition_broadcast(condition:Condition):Void;
	static function atomic_add32(place:hl.Ref<Int>, value:Int):Int;
	static function atomic_xor32(place:hl.Ref<Int>, value:Int):Int;
	static function atomic_compare_exchange32(place:hl.Ref<Int>, expected:Int, value:Int):Int;
	static function atomic_exchange_ptr(place:hl.Ref<Dynamic>, value:Dynamic):Dynamic;
	static function hi64alloc():Int64Map;
	static function hi64set(map:Int64Map, key:hl.I64, value:Dynamic):Void;
	static function hi64get(map:Int64Map, key:hl.I64):Dynamic;
	static function hi64values(map:Int64Map):hl.NativeArray<Dynamic>;
	static function hi64size(map:Int64Map):Int;
	static function bytes_rfind(bytes:hl.Bytes, length:Int, needle:hl.Bytes, needleLength:Int):Int;
	static function bytes_from_address(low:Int, high:Int):hl.Bytes;
	static function bytes_address64(bytes:hl.Bytes):hl.I64;
}

/** Natives that HashLink gained after 1.11. **/
class NewerNatives {
	static function int64(high:Int, low:Int):hl.I64 {
		return Native.bytes_address64(Native.bytes_from_address(low, high));
	}

	static function main() {
		final semaphore = Native.semaphore_alloc(1);
		Sys.println([for (timeout in [null, null, 0.01]) Native.semaphore_try_acquire(semaphore, timeout)]);

		final condition = Native.condition_alloc();
		var open = false;
		for (i in 0...3)
			sys.thread.Thread.create(() -> {
				Native.condition_acquire(condition);
				while (!open)
					Native.condition_wait(condition);
				Native.condition_release(condition);
				Native.semaphore_release(semaphore);
			});
		Native.condition_acquire(condition);
		Sys.println(Native.condition_timed_wait(condition, 0.02));
		open = true;
		Native.condition_broadcast(condition);
		Native.condition_release(condition);
		for (i in 0...3)
			Native.semaphore_acquire(semaphore);

		var number = 5;
		Sys.println(Native.atomic_add32(number, 2));
		Sys.println(Native.atomic_xor32(number, 1));
		Sys.println(Native.atomic_compare_exchange32(number, 0, 9));
		Sys.println(Native.atomic_compare_exchange32(number, 6, 9));
		Sys.println(number);
		final object = new hl.NativeArray<Dynamic>(1);
		object[0] = "old";
		Sys.println(Native.atomic_exchange_ptr(object.getRef(), "new"));
		Sys.println(object[0]);

		final map = Native.hi64alloc();
		for (i in 0...40)
			Native.hi64set(map, int64(i % 8 - 4, i >> 3), i);
		Sys.println('${Native.hi64size(map)} ${Native.hi64get(map, int64(-1, 2))} ${Native.hi64get(map, int64(9, 2))}');
		Sys.println([for (value in Native.hi64values(map)) value]);

		final text = haxe.io.Bytes.ofString("abcabc");
		Sys.println([for (length in [0, 2, 4, 7]) Native.bytes_rfind(text, 6, text, length)]);
	}
}
