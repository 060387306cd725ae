// A clamp or an absolute value needs no branch, and gives the same for NaN and for both zeroes as one with a branch.
//! ir: least has select
//! ir: clampField has select
//! ir: size has select
//! ir: sizeIfPositive has select
class Selects {
	static var values = [0.0, -0.0, Math.NaN, 1.5, -2.5, Math.POSITIVE_INFINITY, Math.NEGATIVE_INFINITY];
	static var one = new Selects();

	var impulse = 0.0;
	var count = 0;

	function new() {}

	static function rank(x:Float):Float return x != x ? 1000 : x == 0 ? (1 / x > 0 ? 10 : 100) : Math.isFinite(x) ? x : x > 0 ? 1e4 : 1e5;

	static function least(n:Int):Float {
		var a = values[n % 7], b = values[Std.int(n / 7) % 7];
		var low = a < b ? a : b;
		return rank(low) * (n % 49);
	}

	static function greatest(n:Int):Float {
		var a = values[n % 7], b = values[Std.int(n / 7) % 7];
		var high = a < b ? b : a;
		return rank(high) * (n % 49);
	}

	static function clampField(n:Int):Float {
		var self = one, x = values[n % 7];
		self.impulse = x;
		if (self.impulse < 0) self.impulse = 0;
		return rank(self.impulse) * (n % 7 + 1);
	}

	static function wrapField(n:Int):Float {
		var self = one;
		self.count = n * 7919 & 255;
		if (self.count > 100) self.count = 3;
		return self.count;
	}

	static function three():Int return 3;

	static function overwritesEitherWay(n:Int):Float {
		var self = one;
		self.count = n;
		if (n < 300) self.count = 3 else self.count = three();
		return self.count;
	}

	static function size(n:Int):Float {
		var x = values[n % 7];
		return rank(x < 0 ? -x : x) * (n % 7 + 1);
	}

	static function sizeIfPositive(n:Int):Float {
		var x = values[n % 7];
		return rank(x > 0 ? x : -x) * (n % 7 + 1);
	}

	static function negativeSize(n:Int):Float {
		var x = values[n % 7];
		return rank(x < 0 ? x : -x) * (n % 7 + 1);
	}

	static function main() for (f in [least, greatest, clampField, wrapField, overwritesEitherWay, size, sizeIfPositive, negativeSize]) Hot.run(f);
}
