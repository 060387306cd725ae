package common;

/** Gives the same numbers on every target. **/
class Rng {
	static final WORDS = "amber birch café delta ember fjord grove harbour isle juniper kiln lagoon moss nettle".split(" ");

	var state:Int;

	public function new(seed:Int) {
		state = seed * 7919;
	}

	public function below(limit:Int):Int {
		state ^= state << 13;
		state ^= state >>> 17;
		state ^= state << 5;
		return (state >>> 1) % limit;
	}

	public function between(low:Float, high:Float):Float {
		return low + (high - low) * below(1 << 20) / (1 << 20);
	}

	public function pick<T>(items:Array<T>):T {
		return items[below(items.length)];
	}

	public function word():String {
		return pick(WORDS);
	}
}
