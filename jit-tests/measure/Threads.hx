import sys.thread.Lock;
import sys.thread.Thread;

/** How much more two allocating threads get done than one, when each keeps its last list or its last 64. **/
class Threads {
	static function work(keeps:Int) {
		var kept = [for (i in 0...keeps) (null : Link)];
		for (round in 0...400000) {
			var list = null;
			for (i in 0...100) list = new Link(list, i);
			kept[round & (keeps - 1)] = list;
		}
	}

	static function time(threads:Int, keeps:Int) {
		var start = haxe.Timer.stamp(), done = new Lock();
		for (i in 0...threads) Thread.create(() -> {
			work(keeps);
			done.release();
		});
		for (i in 0...threads) done.wait();
		return haxe.Timer.stamp() - start;
	}

	static function main() {
		for (keeps in [1, 64]) {
			var gains = [for (i in 0...15) 2 * time(1, keeps) / time(2, keeps)];
			gains.sort(Reflect.compare);
			Sys.println('Two allocating threads against one, each keeping $keeps: ${Math.round(gains[7] * 100) / 100}x');
		}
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
