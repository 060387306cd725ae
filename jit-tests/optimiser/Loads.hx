//! ir: twice has 1 .hp
//! ir: otherField has 1 .hp
//! ir: sameField has 3 .hp
//! ir: acrossCall has 2 .hp
//! ir: invariant loop lacks .hp
//! ir: invariant loop lacks .length
//! ir: invariant loop lacks == 0
//! ir: written loop has load v
//! ir: literal lacks load
class Unit {
	public var hp = 3;
	public var mp = 4;

	public function new() {}
}

class Loads {
	static var a = new Unit();
	static var b = a;
	static var list = [1, 2, 3];

	static function twice(n:Int):Float return a.hp * n + a.hp;

	static function otherField(n:Int):Float {
		var before = a.hp;
		b.mp = n;
		return before + a.hp;
	}

	static function sameField(n:Int):Float {
		var before = a.hp;
		b.hp = n;
		return before + a.hp;
	}

	static function acrossCall(n:Int):Float {
		var before = a.hp;
		Reflect.setField(b, "hp", n);
		return before + a.hp;
	}

	static function invariant(n:Int):Float {
		var sum = 0;
		for (i in 0...2 + n % 2) list[i] = sum += a.hp & 7;
		return sum;
	}

	static function written(n:Int):Float {
		var sum = 0;
		for (i in 0...2 + n % 2) {
			sum += a.hp;
			b.hp = i;
		}
		return sum;
	}

	static function size(text:String) return text.length;

	static function literal(n:Int):Float return size("four");

	static function main() for (f in [twice, otherField, sameField, acrossCall, invariant, written, literal]) Hot.run(f);
}
