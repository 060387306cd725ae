/** Sorting numbers asks the comparator HashLink's questions in HashLink's order, so even a careless one gives its result. **/
class SortComparisons {
	static function main() {
		for (count in [0, 1, 2, 11, 12, 13, 100, 1500]) {
			var calls = 0;
			final ints = [for (i in 0...count) (i * 7919 + 13) % 101];
			final floats = ints.map(n -> n / 4);
			final shuffled = ints.copy();
			ints.sort((a, b) -> {
				calls = calls * 31 + a * 101 + b;
				(a >> 2) - (b >> 2);
			});
			floats.sort((a, b) -> a > b ? 1 : -1);
			shuffled.sort((a, b) -> (calls = calls * 1103515245 + 12345) >> 16);
			var sum = 0;
			for (i in 0...count)
				sum = sum * 31 + ints[i] + Std.int(floats[i] * 4) * 3 + shuffled[i] * 5;
			Sys.println('$count: $calls $sum');
		}

		final interrupted = [for (i in 0...40) (i * 17) % 40];
		var budget = 120;
		try
			interrupted.sort((a, b) -> budget-- == 0 ? throw "stop" : a - b)
		catch (e:String)
			Sys.println('$e $interrupted');
	}
}
