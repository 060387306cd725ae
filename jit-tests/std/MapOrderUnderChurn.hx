// Checking the heap at every few allocations would take minutes with maps this large.
//! gc-stress: 499

/** Int and String maps keep HashLink's order through growth, removal, reinsertion and clearing. **/
class MapOrderUnderChurn {
	static var state = 12345;

	static function random(limit:Int):Int {
		state ^= state << 13;
		state ^= state >>> 17;
		state ^= state << 5;
		return (state >>> 1) % limit;
	}

	static function digest<K>(map:haxe.Constraints.IMap<K, Int>):Int {
		var sum = 0;
		for (key in map.keys())
			sum = sum * 31 + map.get(key);
		for (value in map)
			sum = sum * 17 + value;
		return sum;
	}

	static function churn<K>(name:String, map:haxe.Constraints.IMap<K, Int>, key:Int->K) {
		for (range in [3, 30, 100, 160, 1000, 4000]) {
			var sum = 0;
			for (step in 0...range * 8) {
				if (random(4) == 0)
					sum += map.remove(key(random(range))) ? 1 : 0;
				else
					map.set(key(random(range)), step);
				if (range <= 30 || (range <= 160 && step % 4 == 0) || step % range == 0)
					sum = sum * 3 + digest(map);
			}
			Sys.println('$name $range: $sum, copy ${digest(map.copy())}');
			if (range == 100)
				map.clear();
		}
	}

	static function main() {
		churn("small ints", new haxe.ds.IntMap(), n -> n);
		churn("wide ints", new haxe.ds.IntMap(), n -> n * -1640531527);
		churn("one chain", new haxe.ds.IntMap(), n -> (n % 90) * 7 * 17 * 37);
		churn("strings", new haxe.ds.StringMap(), n -> n == 0 ? "" : 'clé_$n');
	}
}
