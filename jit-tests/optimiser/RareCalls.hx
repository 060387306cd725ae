import haxe.CallStack;

private class Cell {
	public var value:Int;

	public function new(value)
		this.value = value;
}

/**
	Calls that a loop seldom makes, around which compiled code keeps its values in registers. The compiler takes an
	unsigned comparison for a check of bounds, so each is rare even without a profile. A loop keeps a callee from being inlined.
**/
class RareCalls {
	static inline final TURNS = 300;
	static var kept:Array<Dynamic> = [];

	static inline function isRare(turn:Int)
		return (turn % 64 : UInt) >= (63 : UInt);

	/** Uses many registers of both kinds, and allocates enough to collect under stress. **/
	static function churn(seed:Int):Int {
		var a = seed, b = 1, c = 2, d = 3, e = 4, f = 5, x = 0.5, y = 1.5, z = 2.5;
		for (i in 0...20) {
			kept[i] = [i];
			a += b ^ c; b += c ^ d; c += d ^ e; d += e ^ f; e += f ^ a; f += i;
			x += y; y += z; z += 1;
		}
		return (a + b + c + d + e + f + Std.int(x)) & 255;
	}

	static function manyInts(a:Int, b:Int, c:Int, d:Int, e:Int, f:Int, g:Int, h:Int):Int {
		var sum = churn(a);
		for (item in [a, b, c, d, e, f, g, h].copy())
			sum = sum * 3 + item;
		return sum & 0xFFFF;
	}

	static function manyFloats(a:Float, b:Float, c:Float, d:Float, e:Float, f:Float, g:Float, h:Float, i:Float):Float {
		var sum:Float = churn(1);
		for (item in [a, b, c, d, e, f, g, h, i].copy())
			sum = sum / 2 + item;
		return sum;
	}

	static function single(value:Single):Single {
		for (i in 0...churn(2))
			value += 0.25;
		return value;
	}

	static function cell(value:Int):Cell {
		for (i in 0...2)
			value += churn(value);
		return new Cell(value);
	}

	static function keepsValues() {
		var a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, x = 0.5, y = 0.25, z = 2.0, small:Single = 1;
		var first = cell(1), second = cell(2);
		for (turn in 0...TURNS) {
			a += turn; b ^= a; c += b & 7; d += c & 15; e ^= d; f += e & 3; g += first.value & 1;
			x += y; y += 0.125; z += second.value;
			if (isRare(turn)) {
				a = manyInts(a, b, c, d, e, f, g, turn);
				x = manyFloats(x, y, z, 1, 2, 3, 4, 5, turn);
				y += Math.pow(2, turn & 3) + z % 7;
				small = single(small);
				first = cell(second.value);
				g += Std.string(turn).length;
			}
		}
		Sys.println('$a $b $c $d $e $f $g $x $y $z $small ${first.value} ${second.value}');
	}

	static function callers():String {
		final names = [];
		for (item in CallStack.callStack())
			switch item {
				case FilePos(Method(_, name), _, _) if (name != "init"):
					names.push(name);
				default:
			}
		return names.join(" ");
	}

	static function report(turn:Int) {
		for (i in 0...churn(turn) & 1)
			kept.pop();
		if (turn > 200)
			throw callers();
	}

	static function throwsThrough() {
		var sum = 0;
		for (turn in 0...TURNS) {
			sum += turn;
			if (isRare(turn))
				report(turn);
		}
		return sum;
	}

	static function main() {
		keepsValues();
		try throwsThrough() catch (stack:String) Sys.println(stack);
	}
}
