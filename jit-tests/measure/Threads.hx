import sys.thread.Lock;
import sys.thread.Thread;

/** How much more two allocating threads get done than one. **/
class Threads {
	static function work() {
		var kept = [for (i in 0...64) (null : Link)];
		for (round in 0...400000) {
			var list = null;
			for (i in 0...100) list = new Link(list, i);
			kept[round & 63] = list;
		}
	}

	static function time(threads:Int) {
		var start = haxe.Timer.stamp(), done = new Lock();
		for (i in 0...threads) Thread.create(() -> {
			work();
			done.release();
		});
		for (i in 0...threads) done.wait();
		return haxe.Timer.stamp() - start;
	}

	static function main() {
		var gains = [for (i in 0...15) 2 * time(1) / time(2)];
		gains.sort(Reflect.compare);
		Sys.println(Math.round(gains[7] * 100) / 100 + "x");
	}
}

class Link {
	public var next:Link;
	public var value:Float;

	public function new(next, value) {
		this.next = next;
		this.value = value;
	}
}
