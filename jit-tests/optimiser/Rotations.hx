// Two shifts that together make a rotation are one instruction. Those that only look like one must stay as they are.
class Rotations {
	static function seed(n:Int):Int return n * 0x61C88647 + 0x7F4A7C15;

	static function left(n:Int):Float return seed(n) << 7 | seed(n) >>> 25;

	static function right(n:Int):Float return seed(n) >>> 1 ^ seed(n) << 31;

	static function wide(n:Int):Float {
		var x = haxe.Int64.make(seed(n), seed(n + 1));
		return (x << 13 | x >>> 51).low;
	}

	static function halfOfWide(n:Int):Float {
		var x = haxe.Int64.make(seed(n), seed(n + 1));
		return (x << 13 | x >>> 19).low;
	}

	static function overlapping(n:Int):Float return seed(n) << 7 ^ seed(n) >>> 24;

	static function signed(n:Int):Float return seed(n) << 7 | seed(n) >> 25;

	static function ofTwo(n:Int):Float return seed(n) << 7 | seed(n + 1) >>> 25;

	static function byNothing(n:Int):Float return seed(n) << 0 ^ seed(n) >>> 32;

	static function main() for (f in [left, right, wide, halfOfWide, overlapping, signed, ofTwo, byNothing]) Hot.run(f);
}
