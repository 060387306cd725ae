// Common cases are tested for ahead of the table, and what comes up late must still find its way.
//! ir: small lacks switch
//! ir: large has switch
class Switches {
	static var choices = [3, 3, 3, 5, 3, 0, 3, 2, 3, 7, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8];

	static function small(n:Int):Float
		return switch (n < 500 ? 0 : n % 5 - 1) {
			case 0: 1;
			case 1, 2: n * 2;
			default: n * 1000;
		}

	static function large(n:Int):Float
		return switch (choices[n < 400 ? n % 10 : n % 21]) {
			case 0: n + 1;
			case 1, 6: n * 3;
			case 2: n * 5;
			case 3: n * 7;
			case 5: n * 11;
			case 7: n * 13;
			default: -n;
		}

	static function onlyDefault(n:Int):Float
		return switch (n < 550 ? 9 : n & 3) {
			case 0: Math.sin(0) + 2;
			case 1: Std.parseInt("3");
			case 2: Std.parseInt("50");
			case 3: Std.parseInt("700");
			default: 1;
		}

	static function main() for (f in [small, large, onlyDefault]) Hot.run(f);
}
