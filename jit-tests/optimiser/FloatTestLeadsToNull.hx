private class Body {
	public var mass = 3;

	public function new() {}
}

/** Each branch on floats has a side that does nothing but fail a null check. A NaN makes such a branch two jumps. **/
class FloatTestLeadsToNull {
	static function ifEqual(a:Float, b:Float, body:Body) {
		final chosen = a == b ? body : null;
		return chosen.mass;
	}

	static function unlessEqual(a:Float, b:Float, body:Body) {
		final chosen = a == b ? null : body;
		return chosen.mass;
	}

	static function unlessLess(a:Float, b:Float, body:Body) {
		final chosen = a < b ? null : body;
		return chosen.mass;
	}

	static var tests = [ifEqual, unlessEqual, unlessLess];

	static function main() {
		for (test in tests) {
			final results = [for (a in [0, 1, 2, Math.NaN]) try Std.string(test(a, 1, new Body())) catch (_) "thrown"];
			Sys.println(results.join(" "));
		}
	}
}
