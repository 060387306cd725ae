private class Plain {
	public var number = 7;

	public function new() {}
}

private class Holder {
	public var name = "held";

	public function new() {}
}

/** `hl.Gc`, and what newer versions of HashLink add to it. **/
class CollectorControls {
	@:hlNative("std", "gc_get_live_objects") static function live(type:hl.Type, out:hl.NativeArray<Dynamic>):Int {
		return 0;
	}

	@:hlNative("std", "bytes_get_memsize") static function sizeOf(bytes:hl.Bytes):Int {
		return 0;
	}

	static var kept:Array<Dynamic>;

	static function main() {
		final before = hl.Gc.stats();
		kept = [for (i in 0...100) i < 40 ? (new Plain() : Dynamic) : new Holder()];
		final block = new hl.Bytes(100000);
		final after = hl.Gc.stats();
		Sys.println(after.totalAllocated - before.totalAllocated >= 100000);
		Sys.println(after.allocationCount - before.allocationCount >= 100);
		Sys.println(after.currentMemory >= 100000);
		Sys.println(sizeOf(block) >= 100000);

		hl.Gc.enable(false);
		hl.Gc.major();
		hl.Gc.enable(true);
		final found = new hl.NativeArray<Dynamic>(3);
		Sys.println('${live(hl.Type.getDynamic(kept[0]), found)} ${found[2].number}');
		Sys.println('${live(hl.Type.getDynamic(kept[99]), found)} ${found[2].name}');
		Sys.println(live(hl.Type.get(0), found));

		hl.Gc.flags = haxe.EnumFlags.ofInt(2);
		Sys.println(hl.Gc.flags.has(DumpMem));
		hl.Gc.blocking(true);
		hl.Gc.blocking(false);
		Sys.println(try {hl.Gc.blocking(false); "unblocked twice";} catch (e) e.message);
	}
}
