//! ir: vectors lacks allocate
//! ir: iterator lacks allocate
//! ir: closure lacks allocate
//! ir: converted lacks allocate
//! ir: option lacks allocate
//! ir: box lacks allocate
//! ir: structure lacks allocate
//! ir: rarely lacks allocate
//! ir: caught lacks allocate
//! ir: kept has 1 allocate
//! ir: kept lacks store v0.x
//! ir: cycle has 2 allocate
class Vec {
	public var x:Float;
	public var other:Vec;

	public function new(x) this.x = x;

	public function plus(v:Vec) return new Vec(x + v.x);
}

class Range {
	var at = 0;
	var end:Int;

	public function new(end) this.end = end;

	public function hasNext() return at < end;

	public function next() return at++;
}

class Escape {
	static var last:Vec;

	static function apply<T>(f:T->T, value:T) return f(value);

	static function half(n:Int):Null<Int> return n & 1 == 0 ? n >> 1 : null;

	static function vectors(n:Int):Float return new Vec(n).plus(new Vec(1)).x;

	static function iterator(n:Int):Float {
		var sum = 0;
		for (i in new Range(n & 3)) sum += i;
		return sum;
	}

	static function closure(n:Int):Float {
		var total = 0, add = (m:Int) -> total += m + n;
		add(1);
		add(2);
		return total;
	}

	static function converted(n:Int):Float return apply((m:Int) -> m * n, 1000);

	static function wrap(n:Int) return haxe.ds.Option.Some(n);

	static function option(n:Int):Float return switch (wrap(n)) { case Some(m): m; case None: 0; }

	static function box(n:Int):Float {
		var result = half(n);
		return result == null ? -1 : result;
	}

	static function sum(pair:{a:Int, b:Float}) return pair.a + pair.b;

	static function structure(n:Int):Float return sum({a: n, b: 0.5});

	static function rarely(n:Int):Float {
		var v = new Vec(n);
		v.x++;
		if (n == 599) {
			last = v;
			return 0;
		}
		return v.x;
	}

	static function caught(n:Int):Float return try new Vec(n).plus(last).x catch (e:Dynamic) 0;

	static function kept(n:Int):Float return (last = new Vec(n)).x;

	static function cycle(n:Int):Float {
		var a = new Vec(n), b = new Vec(1);
		a.other = b;
		b.other = a;
		last = a;
		return last.other.other == a ? 1 : 0;
	}

	static function main() {
		for (f in [vectors, iterator, closure, converted, option, box, structure, rarely, caught, kept, cycle]) Hot.run(f);
		Sys.println([last.x, last.other.x, last.other.other.x]);
	}
}
