@:keep
class Calls {
	@:hlNative("host", "next") static function hostNext(n:Int):Int return 0;

	static function next(n:Int) return n + 1;

	static function callHost(times:Int) {
		var n = 0;
		while (n < times) n = hostNext(n);
		return n;
	}

	static function stall(way:Int) {
		var lock = new sys.thread.Lock();
		while (true) try switch (way) {
			case 0: while (true) {}
			case 1: Sys.sleep(1000);
			case 2: lock.wait();
			case _: [for (i in 0...100) "garbage" + i];
		} catch (e:Dynamic) {}
	}

	static function main() {}
}
