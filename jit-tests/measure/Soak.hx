import sys.thread.Mutex;
import sys.thread.Thread;

/** Threads that churn through objects with finalizers, while the program is reloaded between `-D v1` and `-D v2`. **/
class Soak {
	static function work(seed:Int) {
		var world = new Map<Int, Creature>(), next = seed;
		while (true) {
			next = (next * 1103515245 + 12345) & 0x7FFFFFFF;
			var id = (next >> 8) % 20000, old = world[id];
			if (old != null && !old.isWhole(id)) {
				Sys.println('creature $id is damaged');
				Sys.exit(1);
			}
			world[id] = new Creature(id);
		}
	}

	static function residentMegabytes() {
		var status = sys.io.File.read("/proc/self/status"), size = ~/VmRSS:\s*(\d+)/;
		while (!size.match(status.readLine())) {}
		// The file is left to its finalizer.
		return Std.parseInt(size.matched(1)) >> 10;
	}

	static function main() {
		for (seed in 0...2) Thread.create(() -> work(seed));
		var reloads = 0, start = Sys.time();
		for (minute in 1...Std.parseInt(Sys.args()[0]) + 1) {
			var peak = 0;
			while (Sys.time() < start + minute * 60) {
				Sys.sleep(0.2);
				if (!reload(@:privateAccess (++reloads % 2 == 1 ? "Soak-v2.hl" : "Soak-v1.hl").toUtf8())) throw "not reloaded";
				peak = Std.int(Math.max(peak, residentMegabytes()));
			}
			Sys.println('minute $minute: at most $peak MB, $reloads reloads so far');
		}
		Sys.exit(0);
	}

	@:hlNative("std", "sys_check_reload") static function reload(file:hl.Bytes) return false;
}

class Creature {
	#if v2
	var mood = "calm";
	#end
	var name:String;
	var path:Array<Int>;
	var pattern:EReg;
	var lock:Mutex;

	public function new(id:Int) {
		name = 'creature $id';
		path = [for (i in 0...id % 16) id + i];
		if (id % 64 == 0) pattern = new EReg('$id$$', "");
		if (id % 8 == 0) lock = new Mutex();
	}

	public function isWhole(id:Int) {
		#if v2
		mood = mood == null ? name : "seen";
		#end
		return name == 'creature $id' && path.length == id % 16 && (pattern == null || pattern.match(name));
	}
}
