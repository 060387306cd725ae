private typedef Generator = hl.Abstract<"hl_random">;

@:hlNative("std")
private extern class Native {
	static function rnd_alloc():Generator;
	static function rnd_set_seed(generator:Generator, seed:Int):Void;
	static function rnd_int(generator:Generator):Int;
	static function rnd_float(generator:Generator):Float;
}

/** A seeded generator gives HashLink's sequence. **/
class SeededRandom {
	static function main() {
		for (seed in [0, 42, -7]) {
			final generator = Native.rnd_alloc();
			Native.rnd_set_seed(generator, seed);
			final ints = [for (i in 0...1000) Native.rnd_int(generator)];
			Sys.println('${ints[0]} ${ints[25]} ${ints[999]} ${Native.rnd_float(generator)}');
		}
	}
}
